import json
import os
from pathlib import Path


def append_record(log_name: str, **record: object) -> None:
    """Appends one line of JSON to DIR/log/LOG_NAME.jsonl."""
    with Path(os.environ["LAB_DIRECTORY"], "log", f"{log_name}.jsonl").open("a") as log:
        log.write(json.dumps(record) + "\n")
