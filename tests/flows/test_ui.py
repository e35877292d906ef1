from slatewise.flows import ui


def test_a_table_cell_cannot_hold_markup():
    cell = ui.markdown_table([["version"], ["<b>a|b</b>\n![x](y) www.example.com _z_"]]).splitlines()[-1]
    assert not set("<>[]()_\n") & set(cell) and cell.count("|") == 2 and "www." not in cell
