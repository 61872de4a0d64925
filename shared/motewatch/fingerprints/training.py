"""Training a matcher, which is slow, and loading the result, which is not."""

from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from motewatch.errors import Refusal
from motewatch.fingerprints import forest
from motewatch.fingerprints.matcher import Matcher, best_voted
from motewatch.fingerprints.radio_map.scoring import RadioMap, silence
from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.fingerprints.survey import table
from motewatch.stream.processor import State


def train(survey: State, settings: FingerprintSettings) -> State:
    """A trained matcher as arrays and JSON, from a survey's `scans`."""
    # scipy and scikit-learn are imported only here, as most workers never see a survey.
    if not len(survey["places"]):
        raise Refusal("the survey has no point that hears an access point")
    rssi, points = table(survey), survey["places"]
    state = {"method": settings.method, "access_points": survey["access_points"]}
    if settings.method == "default":
        from motewatch.fingerprints.radio_map import tuning

        found = tuning.fit(rssi, points)
        return state | {"map": {f.name: getattr(found, f.name) for f in fields(found) if f.init}}
    from motewatch.fingerprints import baselines

    state["silence"] = silence(rssi)
    np.nan_to_num(rssi, copy=False, nan=state["silence"])
    state["radius"] = baselines.radius(settings.method, rssi, points)
    if settings.method == "i-adaboost":
        boosted = baselines.Fitted(settings.method, rssi, points)
        return state | {"forest": boosted.model.forest_, "places": boosted.places}
    baselines.fitted(settings.method, rssi, points)
    return state | {"survey": survey}


def load(state: State, settings: FingerprintSettings) -> Matcher:
    """The matcher that `train` made. Under another `method` it serves until the next training,
    except that a user's class is loaded only while the settings name it."""
    if "map" in state:
        return Matcher(state["access_points"], RadioMap(**state["map"]))
    if "forest" in state:

        def place(rssi: NDArray[np.float32]) -> NDArray[np.float64]:
            return best_voted(forest.votes(state["forest"], rssi), state["places"])

    else:
        from motewatch.fingerprints import baselines

        if state["method"] != settings.method:
            return load(train(state["survey"], settings), settings)
        surveyed = np.nan_to_num(table(state["survey"]), copy=False, nan=state["silence"])
        place = baselines.fitted(settings.method, surveyed, state["survey"]["places"]).__call__

    def method(rssi: NDArray[np.float32]) -> NDArray[np.float64]:
        fixes = place(np.nan_to_num(rssi, nan=state["silence"]))
        return np.column_stack([fixes, np.full(len(fixes), state["radius"])])

    return Matcher(state["access_points"], method)
