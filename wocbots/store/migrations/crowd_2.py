"""The crowd file, from format 1 to 2."""

import json
from sqlite3 import Connection


def hear_from_the_aggregator(connection: Connection) -> None:
    """Move what second thoughts hear from the models to the crowd, so that agents relay nothing."""
    connection.execute("CREATE TABLE hearings (version TEXT, hearing TEXT)")
    query = """SELECT version, listening, json_group_array(DISTINCT json_extract(value, '$.name'))
        FROM listenings, crowds, json_each(crowd, '$.agents')
        WHERE listening != '[]' AND json_extract(value, '$.version') = version GROUP BY version"""
    for version, listening, agents in connection.execute(query).fetchall():
        stages = [
            each | {"voices": dict.fromkeys(json.loads(agents), each["voices"])}
            for each in json.loads(listening)
        ]
        hearing = {"version": version, "stages": stages, "unheard": {}}
        connection.execute("INSERT INTO hearings VALUES (?, ?)", [version, json.dumps(hearing)])
    room = {"name": "arena", "width": 2, "depth": 1, "x": 0, "y": 0, "floor": 0}
    no_walk = {
        "plan": {"rooms": [room], "passages": [], "teleport": False},
        "paths": {},
        "meetings": [],
        "refusals": [],
    }
    connection.execute(
        "UPDATE crowds SET crowd = json_patch(crowd, ?)", [json.dumps({"walk": no_walk, "hearings": []})]
    )
    connection.execute("UPDATE occasions SET occasion = json_set(occasion, '$.unheard', json('{}'))")
    connection.execute("UPDATE models SET model = json_remove(model, '$.listening')")
    connection.execute("DROP TABLE listenings")
    connection.execute("DROP TABLE forgeries")
