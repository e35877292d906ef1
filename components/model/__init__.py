"""The torch parts that the simulator, the agents and the exported graph share."""
