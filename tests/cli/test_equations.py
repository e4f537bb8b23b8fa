"""The weights that `show --latex` prints are those that are paid."""

import pytest
from cli.test_latex import assert_printed_is_paid


@pytest.mark.parametrize("kind", ["group", "blend"])
@pytest.mark.parametrize("weight", ["0.123456789", "1 - progress"])
@pytest.mark.parametrize("form", ["", "reward = terms.g.a * terms.c + terms.g - total"])
def test_weights(kind, weight, form):
    assert_printed_is_paid(f"""
        param p = 1e-7
        {kind} g weight {weight} {{
            term a weight 3 = x
            term b weight {weight} = y - 1
        }}
        term c weight -1e-5 = y / p
        potential q weight {weight} = x + y
        {form}
    """)
