"""What each command does. `cli` imports one module, and calls the function of the command's name."""
