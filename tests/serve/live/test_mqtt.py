import getpass
import json
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from benchmarks.live_rig import PASSWORD, USER
from heatcount.serve.live.mqtt import Mqtt
from heatcount.serve.live.site_schema import MqttKeys
from heatcount.serve.live.status import CameraStatus
from tests.live_support import Broker, new_certificate, program, until

AVAILABILITY = "heatcount/gate/availability"
COUNT = "heatcount/gate/count"


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as broker:
        yield broker


def status(count, *regions, name="gate"):
    state = "offline" if count is None else "live"
    people = {region: {"steady": count} for region in regions}
    counts = {"count": count and count + 0.7, "steady": count}
    return CameraStatus(name=name, state=state, time=datetime.now(UTC), **counts, regions=people, every=1)


@contextmanager
def publishing(broker, *statuses):
    mqtt = Mqtt(MqttKeys(host="127.0.0.1", port=broker.port), None)
    mqtt.start(statuses)
    try:
        yield mqtt
    finally:
        mqtt.close()


def entities(subscriber):
    """By name, those that Home Assistant would hold now."""
    latest = {topic: text for topic, text in subscriber.messages if topic.endswith("/config")}
    return {config["name"]: config for config in map(json.loads, filter(None, latest.values()))}


def test_home_assistant_discovers_each_region_and_forgets_those_that_are_gone(broker):
    odd = "a/+#{{ é }}"
    with broker.subscriber() as subscriber:
        with publishing(broker, status(4, "door", odd)) as mqtt:
            until(lambda: "online" in subscriber.of(AVAILABILITY))
            found = entities(subscriber)
            assert found.keys() == {"People", "State", "Alert", "People in door", f"People in {odd}"}
            assert len({config["unique_id"] for config in found.values()}) == 5
            assert subscriber.of(found[f"People in {odd}"]["state_topic"]) == ["4.0"]
            assert [each["topic"] for each in found["People"]["availability"]] == ["heatcount/status", AVAILABILITY]
            mqtt.on_status(status(5, "door"), False)
            until(lambda: f"People in {odd}" not in entities(subscriber))
            subscriber.publish("homeassistant/status", "online")
            until(lambda: subscriber.of(COUNT) == ["4.0", "5.0", "5.0"])
        with publishing(broker, status(4)):
            until(lambda: entities(subscriber).keys() == {"People", "State", "Alert"})


def test_a_camera_that_is_not_live_is_unavailable_and_has_no_count(broker):
    with broker.subscriber() as subscriber, publishing(broker, status(4)) as mqtt:
        until(lambda: subscriber.of(COUNT))
        mqtt.on_status(status(None), True)
        mqtt.on_status(status(6), True)
        until(lambda: len(subscriber.of(AVAILABILITY)) == 4)
    seen = [text for topic, text in subscriber.messages if topic in (COUNT, AVAILABILITY)]
    assert seen[:7] == ["offline", "4.0", "online", "offline", "None", "6.0", "online"]


def test_after_the_brokers_restart_a_subscriber_gets_the_present_count_and_no_backlog(tmp_path):
    broker = Broker(tmp_path)
    with publishing(broker, status(1)) as mqtt:
        with broker:
            until(lambda: mqtt.connected)
        until(lambda: not mqtt.connected)
        # The lock holds the publisher back until the subscriber is there to see all that it sends.
        with mqtt._lock:
            mqtt.on_status(status(2), False)
            mqtt.on_status(status(3), False)
            with broker, broker.subscriber() as subscriber:
                mqtt._lock.release()
                try:
                    until(lambda: "online" in subscriber.of(AVAILABILITY))
                finally:
                    mqtt._lock.acquire()
    assert [text for topic, text in subscriber.messages if topic in (COUNT, AVAILABILITY)] == [
        "offline",
        "3.0",
        "online",
    ]
    assert subscriber.of("heatcount/status") == ["offline", "online"]
    assert "People" in entities(subscriber)


def test_it_logs_in_with_an_odd_password_and_reports_a_wrong_one(tmp_path):
    passwords = tmp_path / "passwords"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", passwords, USER, PASSWORD], check=True)
    # Started by root, mosquitto would become a user who cannot read the file.
    with Broker(tmp_path, f"password_file {passwords}\nuser {getpass.getuser()}") as broker:
        keys = MqttKeys(host="127.0.0.1", port=broker.port, username=USER)
        right = Mqtt(keys, PASSWORD)
        wrong = Mqtt(keys, "s3cr#t")
        try:
            right.start([])
            wrong.start([])
            until(lambda: right.connected and wrong._problem)
            assert (wrong.connected, wrong._problem) == (False, "refused the connection (Not authorized)")
        finally:
            right.close()
            wrong.close()


def test_a_private_ca_is_trusted_once_it_is_named_and_the_refusal_says_so(tmp_path):
    ca = new_certificate(tmp_path / "ca.pem")
    own = new_certificate(tmp_path / "broker.pem", "IP:127.0.0.1", ca)
    settings = f"certfile {own}\nkeyfile {own.with_suffix('.key')}\nallow_anonymous true\nuser {getpass.getuser()}"
    with Broker(tmp_path, settings) as broker:
        keys = {"host": "127.0.0.1", "port": broker.port, "tls": True}
        trusting = Mqtt(MqttKeys(**keys, ca_file=str(ca)), None)
        wary = Mqtt(MqttKeys(**keys), None)
        try:
            trusting.start([])
            wary.start([])
            until(lambda: trusting.connected and wary._problem)
            assert "certificate was refused" in wary._problem and "`ca_file`" in wary._problem
        finally:
            trusting.close()
            wary.close()


def test_a_removed_camera_leaves_no_retained_topic_also_if_it_went_between_two_runs(broker):
    def cameras_with_topics(subscriber):
        latest = dict(subscriber.messages)
        leaves = ("/state", "/alerting", "/availability")
        return {topic.split("/")[1] for topic, text in latest.items() if text and topic.endswith(leaves)}

    with broker.subscriber() as subscriber:
        with publishing(broker, status(4), status(4, name="hall"), status(4, name="yard")) as mqtt:
            until(lambda: "online" in subscriber.of("heatcount/yard/availability"))
            mqtt.forget("yard")
            until(lambda: cameras_with_topics(subscriber) == {"gate", "hall"})
        with publishing(broker, status(4)):
            until(lambda: cameras_with_topics(subscriber) == {"gate"})
