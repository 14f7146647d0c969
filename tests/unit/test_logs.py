"""Log lines are JSON, and hide secrets wherever a library puts them."""

import json
import logging
import subprocess
import sys

import pytest

from streams.logs import JsonFormatter, RepeatFilter


def line_for(message, error=None):
    exc_info = error and (type(error), error, None)
    record = logging.LogRecord("library", logging.ERROR, "", 0, message, (), exc_info)
    return JsonFormatter("writer", ["hunter2", ""]).format(record)


@pytest.mark.parametrize(
    "text",
    [
        "login with hunter2 failed",
        "cannot reach https://user:hunter3@host:9200/path",
        "cannot reach postgresql://user:p@hunter3@host/db",
        "cannot reach postgresql://user:my hunter3@host/db",
        r"bad options: host=db password=my\ hunter3 sslmode=require",
        "bad options: host=db password=hunter3 sslmode=require",
        "bad options: host=db password = 'a hunter3' sslmode=require",
    ],
)
def test_a_secret_is_hidden_in_the_message_and_the_exception(text):
    line = line_for(text, ValueError(text))

    assert "hunter" not in line
    assert "***" in json.loads(line)["message"] and "***" in json.loads(line)["exception"]


@pytest.mark.parametrize("quoted", ["p@my hunter3", "my hunter3@db"])
def test_the_parts_of_a_password_that_was_not_percent_encoded_are_hidden(quoted):
    record = logging.makeLogRecord({"msg": f"cannot resolve '{quoted}'"})
    assert "hunter" not in JsonFormatter("writer", ["postgresql://user:p@my hunter3@db/streams"]).format(
        record
    )


def test_an_address_without_a_password_is_shown():
    assert "***" not in line_for("http://search:9200 refused me@example.com")


def test_the_kafka_clients_repeats_are_thinned_out_and_ours_are_not():
    def passed(name):
        repeats = RepeatFilter()
        records = (logging.makeLogRecord({"name": name, "created": 1000 + second}) for second in range(25))
        return sum(map(repeats.filter, records))

    assert (passed("aiokafka.consumer"), passed("streams.service.write.writer_role")) == (3, 25)


def test_any_text_makes_one_line_of_json():
    line = line_for("two\nlines and half a pair: \ud800")

    assert "\n" not in line
    assert json.loads(line)["message"] == "two\nlines and half a pair: \\ud800"


def test_an_error_in_a_finaliser_is_a_json_line_with_no_secret():
    program = """if True:
        from streams.logs import configure_logging

        class Connection:
            def __del__(self):
                raise OSError("hunter2 was refused")

        configure_logging("writer", "INFO", ["hunter2"])
        Connection()
        until_exit = Connection()
    """
    [line] = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True
    ).stderr.splitlines()

    assert json.loads(line)["exception"].endswith("OSError: *** was refused")
