"""The estimates of the rules that are fitted to a sample, as JSON."""

import numpy as np

from pylda.core.pooled import Discriminants, Pooled
from pylda.core.separate import Separate
from pylda.core.whitening import Whitening
from pylda.export.saving.fields import Fields, Object, matrix, number, vector
from pylda.rules.rda.choice import Choice, Setting, Tails, TriedSetting
from pylda.rules.rda.model import Covariance, DistanceTerm, Regularised
from pylda.rules.rda.normal import TunedPooled, TunedSeparate
from pylda.rules.rda.transformation import Transformation


def normal_fields(model: Pooled | Separate) -> Object:
    """Normal groups, with one covariance or with one each."""
    fields: Object = {"means": matrix(model.means)}
    if isinstance(model, Pooled):
        fields["covariance"] = _covariance_fields(model.whitening, model.dof)
    else:
        fields["covariances"] = list(map(_covariance_fields, model.whitenings, model.dof.tolist()))
    if isinstance(model, TunedPooled | TunedSeparate):
        fields["tuning"] = _tuning_fields(model.choice)
    return fields


def read_pooled(saved: Fields, counts: np.ndarray, p: int) -> Pooled:
    part = saved.part("covariance")
    dof = part.number("degrees_of_freedom")
    estimates = counts, saved.matrix("means", len(counts), p), _read_whitening(part, p), dof
    return TunedPooled(*estimates, _read_tuning(saved.part("tuning"))) if "tuning" in saved else Pooled(*estimates)


def read_separate(saved: Fields, counts: np.ndarray, p: int) -> Separate:
    parts = saved.parts("covariances", len(counts))
    dof = np.array([part.number("degrees_of_freedom") for part in parts])
    estimates = counts, saved.matrix("means", len(counts), p), tuple(_read_whitening(part, p) for part in parts), dof
    return TunedSeparate(*estimates, _read_tuning(saved.part("tuning"))) if "tuning" in saved else Separate(*estimates)


def _covariance_fields(metric: Whitening, dof: float) -> Object:
    fields: Object = {
        "degrees_of_freedom": number(dof),
        "log_determinant": number(metric.log_det),
        "least_eigenvalue": number(metric.least_eigenvalue),
        "shrinkage": number(metric.shrinkage),
        "perfect_axes": int(metric.perfect),
        "triangular": bool(metric.upper),
        "whitening": matrix(metric.matrix),
    }
    if metric.axes is not None and metric.rest is not None:
        fields |= {"axes": matrix(metric.axes), "diagonal": vector(metric.rest)}
    return fields


def _read_whitening(saved: Fields, p: int) -> Whitening:
    upper, wide = saved.of_type("triangular", bool), "axes" in saved
    whitening = saved.matrix("whitening", p, p if upper else None)
    return Whitening(
        whitening,
        saved.number("log_determinant"),
        saved.number("least_eigenvalue"),
        saved.number("shrinkage"),
        saved.matrix("axes", *whitening.shape) if wide else None,
        saved.vector("diagonal", p) if wide else None,
        upper,
        saved.of_type("perfect_axes", int),
    )


def discriminant_fields(axes: Discriminants) -> Object:
    return {
        "centre": vector(axes.centre),
        "scaling": matrix(axes.scaling),
        "svd": vector(axes.svd),
        "centroids": matrix(axes.centroids),
        "shown": int(axes.rank),
    }


def read_discriminants(saved: Fields, groups: int, p: int) -> Discriminants:
    svd, shown = saved.vector("svd"), saved.of_type("shown", int)
    if not 1 <= shown <= len(svd):
        raise saved.wrong("shown", f"from 1 to {len(svd)}")
    scaling, centroids = saved.matrix("scaling", p, len(svd)), saved.matrix("centroids", groups, len(svd))
    return Discriminants(saved.vector("centre", p), scaling, svd, centroids, shown)


def regularised_fields(model: Regularised) -> Object:
    terms = [
        {
            "weight": number(term.weight),
            "tails": _tails_fields(term.tails),
            "covariances": [
                {"axes": matrix(own.axes), "variances": vector(own.variances), "other_variance": number(own.rest)}
                for own in term.covariances
            ],
        }
        for term in model.terms
    ]
    return {
        "bends": None if model.bends is None else _bends_fields(model.bends),
        "means": matrix(model.means),
        "centre": vector(model.centre),
        "scale": vector(model.scale),
        "reach": vector(model.reach),
        "coefficients": matrix(model.coefficients),
        "constants": vector(model.constants),
        "basis": None if model.basis is None else matrix(model.basis),
        "distances": terms,
        "tuning": None if model.choice is None else _tuning_fields(model.choice),
    }


def read_regularised(saved: Fields, groups: int, p: int) -> Regularised:
    basis = saved.matrix("basis", p, None) if "basis" in saved else None

    def covariance(part: Fields) -> Covariance:
        axes = part.matrix("axes", p if basis is None else basis.shape[1], None)
        return Covariance(axes, part.vector("variances", axes.shape[1]), part.number("other_variance"))

    def term(part: Fields) -> DistanceTerm:
        count = 1 if len(part.parts("covariances")) == 1 else groups
        return DistanceTerm(
            part.number("weight"), tuple(map(covariance, part.parts("covariances", count))), _read_tails(part)
        )

    return Regularised(
        saved.matrix("means", groups, p),
        saved.vector("centre", p),
        saved.vector("scale", p),
        saved.vector("reach", p),
        saved.matrix("coefficients", groups, p),
        saved.vector("constants", groups),
        basis,
        tuple(map(term, saved.parts("distances"))),
        _read_tuning(saved.part("tuning")) if "tuning" in saved else None,
        _read_bends(saved.part("bends"), p) if "bends" in saved else None,
    )


def _bends_fields(bends: Transformation) -> Object:
    return {"columns": vector(bends.columns), "origins": vector(bends.origins), "widths": vector(bends.widths)}


def _read_bends(saved: Fields, p: int) -> Transformation:
    columns = saved.positions("columns", p)
    return Transformation(columns, saved.vector("origins", len(columns)), saved.vector("widths", len(columns)))


def _tails_fields(tails: Tails | None) -> list[float | str] | None:
    return None if tails is None else [number(tails.df), number(tails.typical)]


def _read_tails(saved: Fields) -> Tails | None:
    return Tails(*saved.vector("tails", 2).tolist()) if "tails" in saved else None


def _tuning_fields(choice: Choice) -> Object:
    trials = [
        {
            "lambda": number(trial.setting.lambda_),
            "gamma": number(trial.setting.gamma),
            "variables": None if trial.setting.kept is None else int(trial.setting.kept),
            "tails": _tails_fields(trial.tails),
            "weight": number(trial.weight),
            "log_loss": number(trial.log_loss),
            "error": number(trial.error),
        }
        for trial in choice.trials
    ]
    return {
        "chosen": list(map(int, choice.chosen)),
        "weights": vector(choice.weights),
        "offsets": vector(choice.offsets),
        "log_loss": number(choice.log_loss),
        "error": number(choice.error),
        "prior_log_loss": number(choice.prior_loss),
        "rows_judged": int(choice.judged),
        "trials": trials,
    }


def _read_tuning(saved: Fields) -> Choice:
    trials = tuple(
        TriedSetting(
            Setting(part.number("lambda"), part.number("gamma"), part.optional("variables", int)),
            _read_tails(part),
            part.number("weight"),
            part.number("log_loss"),
            part.number("error"),
        )
        for part in saved.parts("trials")
    )
    chosen = tuple(saved.positions("chosen", len(trials)).tolist())
    return Choice(
        trials,
        chosen,
        saved.vector("weights", len(chosen)),
        saved.vector("offsets"),
        saved.number("log_loss"),
        saved.number("error"),
        saved.number("prior_log_loss"),
        saved.of_type("rows_judged", int),
    )
