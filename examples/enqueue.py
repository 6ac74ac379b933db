"""Submits a job over AMQP, and prints each reply until its run has ended.

    TRIYOKE_AMQP_URL=amqp://... python enqueue.py KEY '{"prompt": "A pomodoro timer"}'

After any interruption, run it again with the same KEY: it starts no second run, and still gets the result.
"""

import json
import os
import sys
from urllib.parse import unquote, urlsplit

import pika

WEEK_MS = 7 * 24 * 3600 * 1000


def main(key: str, job: str) -> int:
    url = os.environ["TRIYOKE_AMQP_URL"]
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        # Durable, so that the result outlives this program and a restart of RabbitMQ.
        results = f"results.{key}"
        channel.queue_declare(results, durable=True, arguments={"x-expires": WEEK_MS})
        # With confirms and `mandatory`, publishing raises unless the queue holds the job.
        channel.confirm_delivery()
        properties = pika.BasicProperties(
            content_type="application/json",
            delivery_mode=pika.DeliveryMode.Persistent,
            message_id=key,
            correlation_id=key,
            reply_to=results,
            user_id=unquote(urlsplit(url).username or "guest"),
        )
        channel.basic_publish("", "triyoke.jobs", job.encode(), properties, mandatory=True)

        for delivery, _, body in channel.consume(results):
            assert delivery and delivery.delivery_tag and body
            reply = json.loads(body)
            print(json.dumps(reply), flush=True)
            channel.basic_ack(delivery.delivery_tag)
            if reply["type"] == "triyoke.job.refused.v1":
                return 2
            if reply["type"] == "triyoke.run.ended.v1":
                return 0 if reply["data"]["run"]["status"] in ("passed", "unverified") else 1
    return 3


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2]))
