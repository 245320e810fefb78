"""A script step. Its file is never opened: the settings say which function stands for it."""

from pydantic import AliasPath, Field

from builder.flows.archive import Refusal, file_name
from builder.flows.chain import Action, Chain, Known
from builder.steps.columns import Keep
from builder.steps.python import Python


class ExtensibilityNode(Action):
    script: str | None = Field(None, validation_alias=AliasPath("setupParameters", "scriptFilePath"))
    called: str | None = Field(None, validation_alias=AliasPath("executionParameters", "scriptFunctionName"))

    def apply(self, chain: Chain) -> None:
        """The step's name comes first, since two scripts may call their functions the same."""
        saved = self.called or ""
        function = next((name for name in (chain.label, saved) if name in chain.definitions.functions), None)
        if function is None:
            module = file_name(self.script or "").rpartition(".")[0]
            target = f"{module if module.isidentifier() else 'my_module'}:{saved or 'my_function'}"
            raise Refusal(
                "It runs a script. Name a Python function for it under [functions] in the settings, such as "
                f'`"{saved or chain.label}" = "{target}"`, with the file in the home folder.'
            )
        chain.add(Python(python=function))
        if (declared := chain.definitions.declared_columns(function)) is not None:
            caseless = chain.caseless(chain.columns)
            chain.columns = {c.name: Known(c.type, c.name in caseless) for c in declared}
            chain.add(Keep(keep=list(chain.columns)))
