mod amqp;
mod delivery;
mod formats;
mod outbox;
mod rig;
mod webhooks;
