"""Prints lifecycle events, each after its routing key.

    TRIYOKE_AMQP_URL=amqp://... python listen.py QUEUE 'run.ended.#'

From the first start on, QUEUE keeps the events that arrive while this program is not running.
"""

import os
import sys

import pika


def main(queue: str, pattern: str) -> None:
    with pika.BlockingConnection(pika.URLParameters(os.environ["TRIYOKE_AMQP_URL"])) as connection:
        channel = connection.channel()
        channel.queue_declare(queue, durable=True)
        channel.queue_bind(queue, "triyoke.events", pattern)
        print("listening", flush=True)
        for delivery, _, body in channel.consume(queue):
            assert delivery and delivery.delivery_tag and body
            # An event can arrive twice. Before acting on one, check that its `id` is new.
            print(delivery.routing_key, body.decode(), flush=True)
            channel.basic_ack(delivery.delivery_tag)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
