"""Reads a pyarrow dataset or a polars LazyFrame in batches of rows."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import narwhals as nw
from narwhals.dependencies import get_polars, get_pyarrow

from .stored_index import index_columns

# Read buffer for each Parquet column. Without a limit, Arrow fetches a whole row group at once.
_BUFFER_BYTES = 2**18
# Below this many rows, a file's whole column is smaller than a reader's page buffers for it.
_SMALL_FILE_ROWS = 2**17
# Smaller files are read on one thread. At 1,500 rows, Arrow's threads took four times as long.
_MIN_THREADED_ROWS = 2**14
# The fraction of a Parquet file's columns to read at once, so that the reader's buffers stay
# smaller than the binned data. Arrow buffers some pages of each column, with a thread for each.
# polars buffers whole row groups, and decodes several at once.
_ARROW_COLUMN_SHARE, _POLARS_COLUMN_SHARE = 0.25, 0.05


class BatchReader(ABC):
    """Base class of the readers. Unreadable data raises a ValueError that names the cause."""

    #: The names of the columns.
    columns: list[str]
    #: The columns that hold a stored pandas index.
    index: list[str]
    n_rows: int
    #: The fraction of the columns to read at a time. It is below 1 only if the source can skip
    #: columns, and the order of the rows does not depend on which columns are read.
    column_share: float

    @abstractmethod
    def frames(self, columns: list[str], n_rows: int) -> Iterator[Any]:
        """All rows in order, about `n_rows` at a time."""

    @abstractmethod
    def has_numbers(self, column: str) -> bool:
        """Whether it holds numbers or booleans that are not categories."""

    @abstractmethod
    def has_plain_levels(self, column: str) -> bool:
        """Whether it holds text or integers, perhaps as categories with no order."""

    @abstractmethod
    def join(self, pieces: list[Any]) -> Any:
        """One column from its pieces in several frames."""

    @abstractmethod
    def frame_of(self, columns: dict[str, Any]) -> Any: ...


def is_arrow_dataset(X: Any) -> bool:
    datasets = sys.modules.get("pyarrow.dataset")
    return datasets is not None and isinstance(X, datasets.Dataset)


def is_read_in_batches(X: Any) -> bool:
    return _reader_type(X) is not None


def open_reader(X: Any, name: str) -> BatchReader:
    reader_type = _reader_type(X)
    assert reader_type is not None
    return reader_type(nw.to_native(X, pass_through=True), name)


def _reader_type(X: Any) -> "type[_ArrowReader | _PolarsReader] | None":
    if isinstance(X, nw.LazyFrame):
        X = X.to_native()
    if is_arrow_dataset(X):
        return _ArrowReader
    polars = get_polars()
    # Before release 1.34, polars can only collect a whole frame.
    is_lazy = polars and isinstance(X, polars.LazyFrame) and hasattr(X, "collect_batches")
    return _PolarsReader if is_lazy else None


class _PolarsReader(BatchReader):
    def __init__(self, frame: Any, name: str) -> None:
        self._frame, self._name = frame, name
        with self._naming_errors():
            self._schema = frame.collect_schema()
            # polars prints a plan's last step first, so this means that the plan is only a scan.
            is_scan = frame.explain().startswith("Parquet SCAN")
            self.n_rows = frame.select(get_polars().len()).collect(engine="streaming").item()
        self.columns = self._schema.names()
        self.index = index_columns(self.columns)
        self.column_share = _POLARS_COLUMN_SHARE if is_scan else 1

    def frames(self, columns: list[str], n_rows: int) -> Iterator[Any]:
        chosen = self._frame.select(get_polars().nth(list(map(self.columns.index, columns))))
        with self._naming_errors():
            yield from chosen.collect_batches(chunk_size=n_rows)

    def has_numbers(self, column: str) -> bool:
        return self._schema[column].is_numeric() or self._schema[column] == get_polars().Boolean

    def has_plain_levels(self, column: str) -> bool:
        polars, dtype = get_polars(), self._schema[column]
        return dtype.is_integer() or dtype in (polars.String, polars.Categorical, polars.Enum)

    def join(self, pieces: list[Any]) -> Any:
        return get_polars().concat(pieces, rechunk=True)

    def frame_of(self, columns: dict[str, Any]) -> Any:
        return get_polars().DataFrame(columns)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        errors = get_polars().exceptions
        try:
            yield
        except (errors.SchemaError, errors.ColumnNotFoundError) as error:
            raise ValueError(
                f"The schemas of the files of {self._name} differ from each other, or from what "
                f"its query expects. polars says: {error}"
            ) from error
        except (errors.PolarsError, errors.PanicException, OSError) as error:
            raise ValueError(
                f"Cannot read {self._name}: one of its files is damaged, gone or rewritten since "
                f"the scan, or its query fails. polars says: {error}"
            ) from error


class _ArrowReader(BatchReader):
    """Reads file after file. Arrow's own scanner runs up to a gigabyte ahead of its consumer."""

    def __init__(self, dataset: Any, name: str) -> None:
        datasets = sys.modules["pyarrow.dataset"]
        self._name, self._schema, self.columns = name, dataset.schema, dataset.schema.names
        self.index = index_columns(self.columns, self._schema)
        # The public `get_fragments` refuses a dataset that has a filter.
        self._filter = dataset._scan_options.get("filter")
        self._fragments = list(dataset._get_fragments(self._filter))
        spelt = "" if self._filter is None else str(self._filter)
        # A filter such as `field(2) > 0` needs all columns, in the dataset's order.
        self._filters_by_position = "FieldPath(" in spelt
        self._filtered = [n for n in self.columns if self._filters_by_position or n in spelt]
        self._parquet_type, self._csv_type = datasets.ParquetFileFragment, datasets.CsvFileFormat
        self._type_by_name = {field.name: field.type for field in self._schema}
        self._check_schemas([name for name in self.columns if name not in self.index])
        self.n_rows = sum(map(self._count_rows, self._fragments))
        is_parquet = all(isinstance(each, self._parquet_type) for each in self._fragments)
        are_large = self.n_rows > _SMALL_FILE_ROWS * len(self._fragments)
        self.column_share = _ARROW_COLUMN_SHARE if is_parquet and are_large else 1

    def frames(self, columns: list[str], n_rows: int) -> Iterator[Any]:
        if index := [name for name in columns if name in self.index]:
            self._check_schemas(index)
        # Batches of small files are joined, since each frame has Python overhead for each column.
        waiting, n_waiting = [], 0
        for batch in (b for each in self._fragments for b in self._batches(each, columns, n_rows)):
            waiting.append(batch)
            n_waiting += len(batch)
            if 2 * n_waiting > n_rows:
                yield get_pyarrow().Table.from_batches(waiting)
                waiting, n_waiting = [], 0
        if waiting:
            yield get_pyarrow().Table.from_batches(waiting)
        # Arrow's allocator would otherwise keep memory that the binned data needs.
        get_pyarrow().default_memory_pool().release_unused()

    def has_numbers(self, column: str) -> bool:
        types, dtype = get_pyarrow().types, self._schema.field(column).type
        tests = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal
        return any(test(dtype) for test in tests)

    def has_plain_levels(self, column: str) -> bool:
        types, dtype = get_pyarrow().types, self._schema.field(column).type
        if types.is_dictionary(dtype) and not dtype.ordered:
            dtype = dtype.value_type
        is_text = types.is_string(dtype) or types.is_large_string(dtype)
        return is_text or types.is_string_view(dtype) or types.is_integer(dtype)

    def join(self, pieces: list[Any]) -> Any:
        arrow = get_pyarrow()
        joined = arrow.concat_tables(arrow.table([piece], ["values"]) for piece in pieces)
        is_dictionary = arrow.types.is_dictionary(pieces[0].type)  # `from_arrow` merges these.
        return (joined if is_dictionary else joined.combine_chunks()).column(0)

    def frame_of(self, columns: dict[str, Any]) -> Any:
        return get_pyarrow().table(columns)

    def _count_rows(self, fragment: Any) -> int:
        if self._filters_by_position:  # Arrow's scanner cannot count these in CSV.
            return sum(map(len, self._batches(fragment, self.columns, _MIN_THREADED_ROWS)))
        with self._naming_errors(fragment):
            return fragment.scanner(schema=self._schema, filter=self._filter).count_rows()

    def _batches(self, fragment: Any, columns: list[str], n_rows: int) -> Iterator[Any]:
        needed = list(dict.fromkeys([*self._filtered, *columns]))
        with self._naming_errors(fragment):
            if isinstance(fragment, self._parquet_type):
                batches = self._parquet_batches(fragment, needed, n_rows)
            else:
                batches = fragment.to_batches(
                    self._schema, needed, batch_size=n_rows, batch_readahead=1
                )
            for batch in batches:
                table = get_pyarrow().Table.from_batches([batch])
                table = table if self._filter is None else table.filter(self._filter)
                yield from table.select(columns).to_batches()

    def _parquet_batches(self, fragment: Any, columns: list[str], n_rows: int) -> Iterator[Any]:
        from pyarrow import dataset, parquet

        arrow, options = get_pyarrow(), fragment.format.read_options
        schema = arrow.schema(map(self._schema.field, columns))
        from_path = dataset.get_partition_keys(fragment.partition_expression)
        stored = set(fragment.physical_schema.names)
        if not (row_groups := [each.id for each in fragment.row_groups]):
            return
        with fragment.open() as source:
            file = parquet.ParquetFile(
                source,
                read_dictionary=stored & options.dictionary_columns,
                coerce_int96_timestamp_unit=options.coerce_int96_timestamp_unit,
                buffer_size=_BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            in_file = [name for name in columns if name in stored]
            use_threads = file.metadata.num_rows >= _MIN_THREADED_ROWS
            for batch in file.iter_batches(n_rows, row_groups, in_file, use_threads):
                arrays = [
                    batch[field.name]
                    if field.name in stored
                    else _repeat(from_path.get(field.name), field.type, len(batch))
                    for field in schema
                ]
                yield from arrow.Table.from_arrays(arrays, schema=schema).to_batches()  # It casts.

    def _check_schemas(self, columns: list[str]) -> None:
        """Refuse files whose schemas differ, which Arrow would silently cast or fill with nulls."""
        if not self._fragments:
            return
        first, *others = self._fragments
        expected = self._types(first)
        # A dataset with a schema of its own may leave out columns, which are then free to differ.
        are_all_read = not self._left_out(first)
        for fragment in others:
            types = self._types(fragment)
            for name in [*columns, *self._left_out(fragment)] if are_all_read else columns:
                if types.get(name) != expected.get(name):
                    raise ValueError(
                        f"The schemas of the files of {self._name} differ: column {name!r} is "
                        f"{expected.get(name, 'absent')} in {_path(first)}, but "
                        f"{types.get(name, 'absent')} in {_path(fragment)}. Write them with one "
                        "schema. Where the types are a guess, as in CSV, pass `schema=` to the "
                        "dataset."
                    )

    def _left_out(self, fragment: Any) -> list[str]:
        """The file's columns that the dataset lacks. Files may differ in their index."""
        schema = fragment.physical_schema
        names = [name for name in schema.names if name not in self._type_by_name]
        index = names and index_columns(names, schema)
        return [name for name in names if name not in index]

    def _types(self, fragment: Any) -> dict[str, str]:
        """By column, its type without the widths of offsets and codes, which change no value."""
        with self._naming_errors(fragment):
            fields = fragment.physical_schema
        return {field.name: _spell_type(self._type_of(field, fragment)) for field in fields}

    def _type_of(self, field: Any, fragment: Any) -> Any:
        """The file's type for a column, or the dataset's where the file leaves it open.

        A column with no values has no type, and CSV writes whole floats as it writes integers.
        """
        if field.name not in self._type_by_name:
            return field.type
        types, wanted = get_pyarrow().types, self._type_by_name[field.name]
        is_csv = isinstance(getattr(fragment, "format", None), self._csv_type)
        is_number = types.is_integer(field.type) or types.is_floating(field.type)
        is_open = types.is_null(field.type) or (is_csv and is_number and types.is_floating(wanted))
        return wanted if is_open else field.type

    @contextmanager
    def _naming_errors(self, fragment: Any) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (get_pyarrow().ArrowException, OSError) as error:
            raise ValueError(
                f"Cannot read {_path(fragment)} of {self._name}: the file is damaged or gone, or "
                f"has changed since the dataset was opened. pyarrow says: {error}"
            ) from error


def _spell_type(dtype: Any) -> str:
    if get_pyarrow().types.is_dictionary(dtype):
        return f"{'ordered ' * dtype.ordered}categories of {_spell_type(dtype.value_type)}"
    return str(dtype).removeprefix("large_").removesuffix("_view")


def _path(fragment: Any) -> str:
    return getattr(fragment, "path", "a table")


def _repeat(value: Any, dtype: Any, n_rows: int) -> Any:
    arrow = get_pyarrow()
    return arrow.array([value], dtype).take(arrow.repeat(0, n_rows))
