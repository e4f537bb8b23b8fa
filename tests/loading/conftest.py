import pytest

import rewardlang


@pytest.fixture
def load(tmp_path):
    def load(main, **others):
        for name, text in (others | {"main": main}).items():
            path = tmp_path / f"{name}.reward"
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        return rewardlang.load(tmp_path / "main.reward")

    return load
