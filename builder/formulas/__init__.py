"""Tableau's calculation language: its grammar, a type check, and DuckDB's SQL for it. No I/O."""

from builder.formulas.compiling import Checked, Compiled, check, check_syntax, compile_formula
from builder.formulas.functions import function_help
from builder.formulas.syntax import (
    field_reference,
    literal,
    parameter_reference,
    parameters,
    references,
    rename_fields,
    replace_calls,
    replace_parameters,
)
from builder.formulas.values import FormulaError, Scope

__all__ = [
    "Checked",
    "Compiled",
    "FormulaError",
    "Scope",
    "check",
    "check_syntax",
    "compile_formula",
    "field_reference",
    "function_help",
    "literal",
    "parameter_reference",
    "parameters",
    "references",
    "rename_fields",
    "replace_calls",
    "replace_parameters",
]
