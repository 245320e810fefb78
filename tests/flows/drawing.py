"""Write small flows in Prep's format, and read what they give."""

import json
import zipfile

import pandas as pd


def node(kind, name="", **keys):
    return {"nodeType": f".v1.{kind}", "name": name, "nextNodes": [], **keys}


def calculation(column, expression):
    return node("AddColumn", columnName=column, expression=expression)


def fields(collation=None, **types):
    return [
        {"name": name, "type": type, "collation": collation if type == "string" else None}
        for name, type in types.items()
    ]


class Drawing:
    """Each method adds a step and returns its id."""

    def __init__(self):
        self.nodes, self.connections, self.parameters, self.packaged = {}, {}, {}, {}
        self.properties, self.data_connections = {}, {}

    def add(self, step, **feeds):
        id = f"node-{len(self.nodes)}"
        self.nodes[id] = step
        for namespace, feed in feeds.items():
            edge = {"namespace": "Default", "nextNodeId": id, "nextNamespace": namespace}
            self.nodes[feed]["nextNodes"].append(edge)
        return id

    def input(self, kind, name, attributes, declared, **keys):
        connection = f"connection-{len(self.connections)}"
        self.connections[connection] = {"connectionAttributes": attributes}
        return self.add(node(kind, name, connectionId=connection, fields=declared, **keys))

    def csv(self, name, text, declared, **keys):
        """With no text, the file is not in the package."""
        if text is not None:
            self.packaged[f"Data/connection-{len(self.connections)}/{name}.csv"] = text
        attributes = {"class": "textscan", "filename": f"C:\\Data\\{name}.csv"}
        return self.input("LoadCsv", name, attributes, declared, **{"separator": ","} | keys)

    def clean(self, feed, *actions, name="Clean"):
        inner = Drawing()
        ids = []
        for action in actions:
            ids.append(inner.add(dict(action, nextNodes=[]), **({"Default": ids[-1]} if ids else {})))
        return self.nested("Container", name, inner, ids, feed)

    def nested(self, kind, name, inner, ids, feed):
        step = node(
            kind,
            name,
            loomContainer={"nodes": dict(reversed(inner.nodes.items()))},
            namespacesToInput={"Default": {"nodeId": ids[0]}} if ids else {},
            namespacesToOutput={"Default": {"nodeId": ids[-1]}} if ids else {},
        )
        return self.add(step, Default=feed)

    def step(self, action, before=None, after=(), **feeds):
        """An aggregate, pivot, join or union. `before` has an action for some of the namespaces."""
        wrapper = node(
            "Super" + action["nodeType"].rpartition(".")[2],
            action["name"],
            actionNode=action,
            beforeActionAnnotations=[
                {"namespace": n, "annotationNode": a} for n, a in (before or {}).items()
            ],
            afterActionAnnotations=[{"namespace": "Default", "annotationNode": each} for each in after],
        )
        return self.add(wrapper, **feeds)

    def output(self, feed, name="Output"):
        return self.add(node("WriteToHyper", name), Default=feed)

    def table_output(self, feed, table, name="Output", operation="Create", before=(), **connection):
        self.connections[id := f"connection-{len(self.connections)}"] = {"connectionAttributes": connection}
        keys = {"connectionId": id, "attributes": {"tablename": table}, "preOutputCommands": list(before)}
        output = self.add(node("WriteToDatabase", name, postOutputCommands=[""], **keys), Default=feed)
        self.properties[output] = {"refresh": {"outputOperationType": f"outputOperationType{operation}"}}

    def save(self, folder, name="flow.tflx"):
        flow = {
            "nodes": self.nodes,
            "connections": self.connections,
            "dataConnections": self.data_connections,
            "nodeProperties": self.properties,
            "parameters": {"parameters": self.parameters},
        }
        with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("flow", json.dumps(flow))
            for member, contents in self.packaged.items():
                archive.writestr(member, contents)
        return folder / name


def join(how, *conditions, name="Join"):
    keys = ("leftExpression", "comparator", "rightExpression")
    clauses = [dict(zip(keys, condition.split(" "), strict=True)) for condition in conditions]
    return node("SimpleJoin", name, joinType=how, conditions=clauses)


def aggregate(by, name="Aggregate", **functions):
    return node(
        "Aggregate",
        name,
        groupByFields=[{"columnName": column, "function": None} for column in by],
        aggregateFields=[{"columnName": column, "function": f} for column, f in functions.items()],
    )


def sales_flow():
    """Orders, without the returned ones, summed by shop."""
    flow = Drawing()
    text = "Shop,Units\nNorth,2\nNorth,3\nSouth,-1\nSouth,4\n"
    orders = flow.csv("Orders", text, fields(Shop="string", Units="integer"))
    kept = flow.clean(orders, node("FilterOperation", filterExpression="[Units] > 0"), name="No returns")
    flow.output(flow.step(aggregate(["Shop"], Units="SUM"), Default=kept), "Totals")
    return flow


def results(ws, flow, folder):
    """Each output as {column: cells}."""
    tables = {}
    for name, container in ws.containers.import_flow(flow.save(folder)).items():
        frame = ws.containers.read(container.name)
        tables[name] = {column: [None if pd.isna(c) else c for c in frame[column]] for column in frame}
    return tables
