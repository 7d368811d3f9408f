"""Reading and writing model files.

A model file is a NumPy .npz archive of numeric arrays, plus JSON metadata under "about". Nothing
is pickled. Its keys are a released format, so they appear here as literals and never change.
"""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias, get_args

import numpy as np
from scipy.sparse import csr_array, issparse

from lemdim.core.arrays import FloatArray, Matrix, to_dense
from lemdim.core.exceptions import InputError
from lemdim.core.limits import MethodName, MetricName, check_expansion
from lemdim.core.records import SelectionRecord
from lemdim.embedding.other_reducers import PCAProjection
from lemdim.geometry.points import BasePoints, CoordinatePoints, DistanceMatrixPoints
from lemdim.model.fitted_model import FittedModel
from lemdim.model.out_of_sample import OutOfSampleMapper
from lemdim.preprocessing.categorical import CategoricalEncoder
from lemdim.preprocessing.encoders import DistancePointEncoder, FeaturePointEncoder, PointEncoder
from lemdim.preprocessing.imputation import NeighborImputer
from lemdim.preprocessing.preprocessor import ANGULAR_METRICS, Preprocessor
from lemdim.preprocessing.scaling import TrimmedStandardScaler

MODEL_FORMAT_NAME = "lemdim-model"
MODEL_FORMAT_VERSION = 2
ZIP_SIGNATURE = b"PK"

Arrays: TypeAlias = Mapping[str, Matrix]
# The parsed JSON of a file, which is not yet validated.
Metadata: TypeAlias = Mapping[str, Any]


def write_model(model: FittedModel, path: Path) -> None:
    """Write `model` to `path`. Raise `InputError` if its reducer is not built in."""
    method = model.result["settings"]["method"]
    if method not in get_args(MethodName):
        raise InputError(
            f"A model with your own transformer, {method.partition('(')[0]}, cannot be saved: the "
            "file holds only arrays and no code. Use a built-in method, or pickle the selector."
        )
    metadata = json.dumps(_serialize_metadata(model)).encode()
    arrays = _serialize_arrays(model)
    with path.open("wb") as file:
        np.savez(file, about=metadata, **arrays)


def read_model(path: Path) -> FittedModel:
    """Read the model at `path`. Raise `InputError` if it is damaged or has a newer format."""
    try:
        with path.open("rb") as file:
            is_zip = file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE
            members = zipfile.ZipFile(file).infolist() if is_zip else []
            check_expansion(path.stat().st_size, sum(member.file_size for member in members))
            file.seek(0)
            arrays = np.load(file, allow_pickle=False) if members else {}
            metadata = json.loads(arrays["about"].item()) if "about" in arrays else {}
            _check_format(metadata, path)
            return _deserialize_model(metadata, arrays)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile, NumPy and json each raise many types.
        cause = getattr(error, "strerror", None)
        cause = cause or f"the model is damaged ({error}). Copy or save it again"
        raise InputError(f"Cannot read {path}: {cause}.") from error


def _choose_format_version(preprocessor: Preprocessor) -> int:
    """Return the oldest format whose readers would transform rows correctly."""
    needs_format_2 = (
        preprocessor.sentinels.size
        or preprocessor.categories
        or preprocessor.empty_columns
        or preprocessor.metric == "hellinger"
    )
    return 2 if needs_format_2 else 1


def _serialize_metadata(model: FittedModel) -> dict[str, object]:
    preprocessor = model.preprocessor
    encoder = model.mapper.encoder
    metadata: dict[str, object] = {
        "format": MODEL_FORMAT_NAME,
        "format_version": _choose_format_version(preprocessor),
        "n_columns": preprocessor.n_columns,
        "columns": preprocessor.columns,
        "numbered": preprocessor.names != preprocessor.columns,
        "categories": [
            {
                "place": category.column_index,
                "levels": category.levels,
                "shares": category.frequencies,
            }
            for category in preprocessor.categories
        ],
        "empty_columns": preprocessor.empty_columns,
        "filling_reg": None if preprocessor.imputer is None else preprocessor.imputer.reg,
        "findings": preprocessor.stored_report or {},
        "layout": model.layout,
        "n_neighbors": int(model.mapper.n_neighbors),
        "reg": model.mapper.reg,
        "exponent": encoder.exponent,
        "is_wide": isinstance(encoder, FeaturePointEncoder) and encoder.wide_rows is not None,
        "standardised": preprocessor.scaler is not None,
        "result": _remove_accuracy_notes(model.result),
    }
    if preprocessor.excluded_columns:
        metadata["excluded_columns"] = [
            {"index": index, "name": name} for index, name in preprocessor.excluded_columns.items()
        ]
    return metadata


def _remove_accuracy_notes(result: SelectionRecord) -> SelectionRecord:
    """Return `result` without the notes, which may quote a label in an earlier release's model."""
    accuracy = result["accuracy"]
    if not accuracy:
        return result
    return {**result, "accuracy": {**accuracy, "notes": []}}


def _serialize_arrays(model: FittedModel) -> Arrays:
    mapper = model.mapper
    preprocessor = model.preprocessor
    arrays: dict[str, Matrix] = {
        "embedding": model.embedding,
        "coordinates": mapper.coordinates,
        "group_of": mapper.group_ids,
        "twin_radius": mapper.duplicate_radius,
        "far_radius": mapper.far_radius,
        **_serialize_points(mapper),
        "codes": preprocessor.sentinels,
    }
    if preprocessor.scaler is not None:
        arrays["centre"] = preprocessor.scaler.mean
        arrays["spread"] = preprocessor.scaler.scale
    if preprocessor.imputer is not None:
        arrays["donors"] = preprocessor.imputer.reference_rows
    if isinstance(mapper.reducer_transform, PCAProjection):
        arrays["mean"] = mapper.reducer_transform.mean
        arrays["axes"] = mapper.reducer_transform.axes[: model.embedding.shape[1]]
    return arrays


def _serialize_points(mapper: OutOfSampleMapper) -> Arrays:
    encoder = mapper.encoder
    if isinstance(encoder, DistancePointEncoder):
        return {
            "points": mapper.points.values,
            "point_columns": encoder.point_columns[mapper.retained_indices],
        }
    assert isinstance(encoder, FeaturePointEncoder)
    # Wide rows are stored instead of their distance matrix, which is fast to recompute.
    rows = encoder.get_scaled_rows(mapper.points, mapper.retained_indices)
    if not issparse(rows):
        return {"points": rows, "half_origin": encoder.half_origin}
    return {
        "points_data": rows.data,
        "points_indices": rows.indices,
        "points_indptr": rows.indptr,
        "half_origin": encoder.half_origin,
    }


def _check_format(metadata: Metadata, path: Path) -> None:
    if metadata.get("format") != MODEL_FORMAT_NAME:
        raise InputError(
            f"{path} is not a lemdim model, or is damaged. "
            "`lemdim select --save` and `DimensionSelector.save` write one."
        )
    version = metadata["format_version"]
    if version > MODEL_FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {version}, from a newer lemdim. This one reads up "
            f"to format {MODEL_FORMAT_VERSION}, so upgrade it."
        )


def _deserialize_model(metadata: Metadata, arrays: Arrays) -> FittedModel:
    """Build the model. Every shape is validated, because compiled kernels do not check bounds."""
    result = metadata["result"]
    n_points = result["n_fitted"]
    n_components = result["n_components"]
    n_neighbors = int(metadata["n_neighbors"])
    reg = float(metadata["reg"])
    _require_valid(1 <= n_neighbors <= n_points, "n_neighbors")
    _require_valid(n_components >= 1, "n_components")
    _require_valid(0 < reg < np.inf, "reg")

    preprocessor = _deserialize_preprocessor(metadata, arrays)
    n_features = _count_features(preprocessor.n_columns, preprocessor.categories)
    encoder, points = _deserialize_points(metadata, arrays, n_points, n_features)
    projection = None
    if result["settings"]["method"] == "pca":
        projection = PCAProjection(
            mean=_read_array(arrays, "mean", (n_features,)),
            axes=_read_array(arrays, "axes", (n_components, n_features)),
        )
    mapper = OutOfSampleMapper(
        encoder=encoder,
        retained_indices=np.arange(n_points),
        points=points,
        group_ids=_read_array(arrays, "group_of", (n_points,)).astype(np.intp),
        duplicate_radius=_read_array(arrays, "twin_radius", (n_points,)),
        far_radius=_read_array(arrays, "far_radius", (n_points,)),
        coordinates=_read_array(arrays, "coordinates", (n_points, n_components)),
        n_neighbors=n_neighbors,
        reg=reg,
        reducer_transform=projection,
    )
    return FittedModel(
        result=result,
        embedding=_read_array(arrays, "embedding", (result["n_samples"], n_components)),
        mapper=mapper,
        preprocessor=preprocessor,
        layout=metadata["layout"],
    )


def _deserialize_preprocessor(metadata: Metadata, arrays: Arrays) -> Preprocessor:
    """Build the preprocessor. The earliest files have only the columns and the scaler."""
    metric = metadata["result"]["settings"]["metric"]
    _require_valid(metric in get_args(MetricName), "metric")
    n_columns = metadata["n_columns"]
    names = list(map(str, range(n_columns))) if metadata.get("numbered") else metadata["columns"]
    _require_valid(names is None or len(names) == n_columns, "columns")

    categories = tuple(
        CategoricalEncoder(
            column_index=record["place"], levels=record["levels"], frequencies=record["shares"]
        )
        for record in metadata.get("categories", ())
    )
    for category in categories:
        _require_valid(0 <= category.column_index < n_columns, "categories")
        _require_valid(len(category.levels) == len(category.frequencies), "categories")

    excluded = {record["index"]: record["name"] for record in metadata.get("excluded_columns", ())}
    _require_valid(set(excluded) <= set(range(n_columns + len(excluded))), "excluded_columns")

    n_numeric = n_columns - len(categories)
    sentinels = to_dense(arrays.get("codes", np.empty((0, n_numeric))))
    _require_valid(sentinels.shape[1:] == (n_numeric,), "shape of codes")
    empty_columns = tuple(metadata.get("empty_columns", ()))
    _require_valid(all(0 <= index < n_numeric for index in empty_columns), "empty_columns")

    scaler = None
    if metadata["standardised"]:
        scaler = TrimmedStandardScaler(
            mean=_read_array(arrays, "centre", (n_numeric,)),
            scale=_read_array(arrays, "spread", (n_numeric,)),
        )
        _require_valid(scaler.scale.min() > 0, "spread")
    imputer = None
    if metadata.get("filling_reg"):
        shape = (max(len(arrays["donors"]), 1), _count_features(n_columns, categories))
        imputer = NeighborImputer(
            reference_rows=_read_array(arrays, "donors", shape),
            is_angular=metric in ANGULAR_METRICS,
            reg=float(metadata["filling_reg"]),
        )
    return Preprocessor(
        metric=metric,
        n_columns=n_columns,
        names=names,
        sentinels=sentinels,
        categories=categories,
        empty_columns=empty_columns,
        scaler=scaler,
        imputer=imputer,
        stored_report=metadata.get("findings") or None,
        excluded_columns=excluded,
    )


def _count_features(n_columns: int, categories: tuple[CategoricalEncoder, ...]) -> int:
    """Return the number of columns after one-hot encoding."""
    return n_columns + sum(len(category.levels) - 1 for category in categories)


def _deserialize_points(
    metadata: Metadata, arrays: Arrays, n_points: int, n_features: int
) -> tuple[PointEncoder, BasePoints]:
    """Return the encoder of queries, and the training points."""
    result = metadata["result"]
    exponent = int(metadata["exponent"])
    if result["settings"]["metric"] == "precomputed":
        columns = _read_array(arrays, "point_columns", (n_points,)).astype(np.intp)
        _require_valid(0 <= columns.min() <= columns.max() < n_features, "point_columns")
        distance_encoder = DistancePointEncoder(
            exponent=exponent, takes_roots=result["took_roots"], point_columns=columns
        )
        distances = _read_array(arrays, "points", (n_points, n_points))
        return distance_encoder, DistanceMatrixPoints(distances)

    shape = (n_points, n_features)
    is_sparse = "points" not in arrays
    rows = _read_sparse_points(arrays, shape) if is_sparse else _read_array(arrays, "points", shape)
    encoder = FeaturePointEncoder(
        exponent=exponent,
        half_origin=_read_array(arrays, "half_origin", (n_features,)),
        is_sparse=is_sparse,
    )
    return encoder, encoder.fit_wide_rows(rows) if metadata["is_wide"] else CoordinatePoints(rows)


def _read_array(arrays: Arrays, key: str, shape: tuple[int, ...]) -> FloatArray:
    """Return ``arrays[key]`` as float64, after checking its shape and that it is finite."""
    array = arrays[key]
    _require_valid(array.shape == shape and array.dtype.kind in "fiu", f"shape of {key}")
    _require_valid(np.isfinite(array).all(), key)
    return to_dense(array)


def _read_sparse_points(arrays: Arrays, shape: tuple[int, int]) -> Matrix:
    rows = csr_array(
        (arrays["points_data"], arrays["points_indices"], arrays["points_indptr"]),
        shape=shape,
        dtype=np.float64,
    )
    rows.check_format(full_check=True)
    _require_valid(np.isfinite(rows.data).all(), "points_data")
    return rows


def _require_valid(is_valid: bool | np.bool_, description: str) -> None:
    """Raise `ValueError`, which `read_model` reports as damage, unless `is_valid`."""
    if not is_valid:
        raise ValueError(f"invalid {description}")
