"""The time that PostgreSQL takes to decide 200,000 rows by an exported rule, beside plain arithmetic.

    python benchmarks/sql.py TABLE.csv...

Each table has its labels in the column `class`. Plain arithmetic is the same formula on the bare columns, which gives
no decision where a value is missing. Times are the server's processor time, so other work hardly changes them.
"""

import sys
from pathlib import Path

import pandas as pd
import psutil

import limen
from limen.frontends.exports.decision import Decision, numeric_factor
from limen.frontends.exports.outcome import Language, outcome
from limen.frontends.exports.sql import literals, quoted

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from export_engines import postgres_server

ROWS = 200_000
TEST = "CASE WHEN {} THEN 1::float8 ELSE 0 END"  # a whole number would be multiplied in slow decimals
TYPES = {"i": "integer", "f": "double precision"}


def plain_arithmetic(rule):
    decision = Decision.of(rule, (), "decision", None)

    def write(factor):
        feature = rule.features[factor.feature]
        column = quoted(feature.name, '"')
        if factor.is_numeric:
            return numeric_factor(factor, f"{column}::float8", "GREATEST({}, 0)", TEST)
        levels = ", ".join(quoted(feature.levels[at]) for at in factor.levels)
        return TEST.format(f"{column} IN ({levels})" if levels else f"{column} IS NULL")

    return outcome(decision, decision.sums(decision.terms(write), " "), Language(literals(decision.labels)))


def load(connection, frame):
    columns = ", ".join(quoted(name, '"') + " " + TYPES.get(kind.kind, "text") for name, kind in frame.dtypes.items())
    connection.execute(f"DROP TABLE IF EXISTS cases; CREATE TABLE cases ({columns})")
    with connection.cursor().copy("COPY cases FROM STDIN (FORMAT csv)") as copy:
        copy.write(frame.to_csv(index=False, header=False))
    connection.execute("VACUUM ANALYZE cases")


def timed(connection, expression, repeats):
    """The seconds for one pass, and how many rows got each decision."""
    server = psutil.Process(connection.info.backend_pid)
    start = sum(server.cpu_times()[:2])
    for _ in range(repeats):
        counts = connection.execute(f"SELECT {expression}, count(*) FROM cases GROUP BY 1").fetchall()
    return (sum(server.cpu_times()[:2]) - start) / repeats, dict(counts)


def main(paths):
    print("| Table | Terms | Plain arithmetic | `--dialect postgres` | Ratio | Without `--dialect` |")
    print("|---|--:|--:|--:|--:|--:|")
    with postgres_server() as connection:
        connection.execute("SET max_parallel_workers_per_gather = 0")
        for path in map(Path, paths):
            frame = pd.read_csv(path)
            labels = frame.pop("class")
            model = limen.BoundaryClassifier().fit(frame, labels)
            frame = frame.sample(ROWS, replace=True, random_state=0)
            load(connection, frame)
            plain, _ = timed(connection, plain_arithmetic(model.model_), 5)
            typed, counts = timed(connection, limen.export(model, "sql", dialect="postgres"), 5)
            general, _ = timed(connection, limen.export(model, "sql"), 1)
            assert counts == pd.Series(model.predict(frame)).value_counts().to_dict()
            terms = model.model_.size.terms
            print(f"| {path.name} | {terms} | {plain:.3f} s | {typed:.3f} s | {typed / plain:.1f} | {general:.1f} s |")


if __name__ == "__main__":
    main(sys.argv[1:])
