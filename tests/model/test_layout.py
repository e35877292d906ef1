import pytest
import torch

from slatewise.components.model.layout import ad_option, chosen_ad, insert_ad, neighbours


@pytest.mark.parametrize("columns", [1, 2, 3, 5])
@pytest.mark.parametrize("cells", [1, 4, 7])
def test_neighbours_are_counted_as_on_a_drawn_grid(columns, cells):
    groups = torch.randint(3, (20, cells), generator=torch.Generator().manual_seed(cells))
    for page, counts in zip(groups.tolist(), neighbours(groups, columns).tolist(), strict=True):
        grid = {divmod(cell, columns): group for cell, group in enumerate(page) if group}
        for cell, group in enumerate(page):
            row, column = divmod(cell, columns)
            beside = sum(grid.get((row, column + step)) == group for step in (-1, 1))
            above = sum(grid.get((row + step, column)) == group for step in (-1, 1))
            assert counts[cell] == [beside, above]


@pytest.mark.parametrize("size", [1, 2, 6])
def test_options_number_no_ad_and_then_every_ad_in_every_slot(size):
    options = torch.arange(1 + 3 * (size + 1))
    ad, place, slot = (
        part[:, 0] for part in chosen_ad(options, torch.tensor([[7, 8, 9]] * len(options)), size)
    )
    assert ad.tolist() == [0, *(place[1:] + 7).tolist()]
    assert slot.max() == size
    assert torch.equal(ad_option(place, slot, size)[1:], options[1:])


@pytest.mark.parametrize("size", [1, 2, 6])
def test_an_ad_goes_in_as_into_a_list(size):
    torch.manual_seed(size)
    pages = (1 + torch.rand(100, size).argsort(1)) * (torch.arange(size) < torch.randint(size + 1, (100, 1)))
    ads, wanted = 99 * torch.randint(2, (100, 1)), torch.randint(size + 1, (100, 1))
    shown, slots = insert_ad(pages, ads, wanted)
    assert torch.equal(shown.gather(1, slots), torch.cat([pages, ads], 1))
    for page, [ad], [slot], found in zip(
        *(part.tolist() for part in (pages, ads, wanted, shown)), strict=True
    ):
        items = [item for item in page if item]
        items[slot:slot] = [ad] if ad else []
        assert found == items + [0] * (size + 1 - len(items))
