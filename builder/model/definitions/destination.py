"""Where a datasource is published, and in which format."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, model_validator

from builder.model.base import Authored, Frozen, checked_name
from builder.model.types.columns import DecimalMark

TableFormat = Literal["csv", "xlsx", "parquet"]
Format = Literal["hyper", TableFormat]
TABLE_FORMATS: tuple[TableFormat, ...] = get_args(TableFormat)
FORMATS: tuple[Format, ...] = get_args(Format)
FORMAT_TITLES = {"hyper": "Hyper", "csv": "CSV", "xlsx": "Excel", "parquet": "Parquet"}
SEPARATORS = {",": ",", ";": ";", "|": "|", "tab": "\t"}
LONGEST_SQL_NAME = 63
"""In bytes. PostgreSQL cuts a longer one short."""


def _checked_separator(separator: str) -> str:
    if (name := "tab" if separator in ("\t", "\\t") else separator) not in SEPARATORS:
        raise ValueError("Give a comma, a semicolon, | or the word tab")
    return name


def checked_table(name: str) -> str:
    if len(checked_name(name).encode()) > LONGEST_SQL_NAME:
        raise ValueError(f"A table's name can have at most {LONGEST_SQL_NAME} bytes")
    return name


Separator = Annotated[str, AfterValidator(_checked_separator)]
TableName = Annotated[str, AfterValidator(checked_table)]


def require_csv(format: Format, separator: str | None, decimal: DecimalMark) -> None:
    if format != "csv" and (separator or decimal != "."):
        raise ValueError('`separator` and `decimal` can be used only with format = "csv"')


class Destination(Authored):
    """A target, and how the rows are written there."""

    target: str = "local"
    format: Format = "hyper"
    """Of the files in a folder. Other targets have one form only."""
    separator: Separator | None = None
    """Between a CSV file's cells. By default a comma, or a semicolon with a decimal comma."""
    decimal: DecimalMark = "."
    """The decimal mark of a CSV file's numbers."""
    table: TableName | None = None
    """Its name in a SQL target. By default the datasource's."""

    @model_validator(mode="after")
    def _for_csv_only(self) -> Self:
        require_csv(self.format, self.separator, self.decimal)
        return self

    @property
    def delimiter(self) -> str:
        """The character that `separator` stands for."""
        return SEPARATORS[self.separator or (";" if self.decimal == "," else ",")]

    def __str__(self) -> str:
        if self.table:
            return f"`{self.target}` as the table `{self.table}`"
        return f"`{self.target}`" + ("" if self.format == "hyper" else f" as {self.format}")


class SqlTable(Frozen):
    """A table as another program names it. That is only ever compared with the targets, and never opened."""

    dialect: str
    server: str
    port: str
    database: str
    schema_name: str
    name: str
    """Any of these can be empty."""

    def __str__(self) -> str:
        path = ".".join(filter(None, [self.database, self.schema_name, self.name]))
        return (f"`{path}`" if self.name else "a table") + (f" on `{self.server}`" if self.server else "")
