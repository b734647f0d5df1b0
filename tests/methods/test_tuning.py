import numpy as np

from pylda.fitting import Tuning


def test_a_table_of_any_settings_chooses_the_least_loss_and_prints():
    tried = {"depth": [1, 2, 3], "kind": ["a", "b", "a"], "log_loss": [0.5, 0.25, 0.3]}
    tuning = Tuning.of(tried, prior_log_loss=0.7, rows=1200, scheme="5 folds")
    assert tuning.settings == ["depth", "kind"]
    assert tuning.chosen.depth.to_dict() == {1: 2}
    assert tuning.log_loss == 0.25
    assert np.isnan(tuning.error)
    assert "Chosen from 3 settings, by 5 folds on 1,200 rows" in str(tuning)
    assert "0.250, against 0.700" in str(tuning)
