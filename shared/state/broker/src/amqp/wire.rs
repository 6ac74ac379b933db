//! Messages as AMQP carries them.

use std::collections::BTreeMap;

use lapin::{
    BasicProperties,
    types::{AMQPValue, FieldTable, ShortString},
};

use crate::{
    BrokerError, Message,
    message::{QUEUE_HEADER, REASON_HEADER},
    transport::Result,
};

/// RabbitMQ lets nobody publish under another's `user_id`, so a message that Triyoke passes on
/// names its sender here. The header is believed only on a message that RabbitMQ attributes to
/// Triyoke's own account.
const SENDER_HEADER: &str = "triyoke-sender";
const PERSISTENT: u8 = 2;

/// With these limits a message's properties always fit in one frame again when it is passed on.
const MAX_HEADERS: usize = 32;
const MAX_HEADER_BYTES: usize = 2048;

pub fn encode(message: &Message, account: &str) -> Result<BasicProperties> {
    let mut headers = FieldTable::default();
    let given = message
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), value));
    let sender = message
        .user_id
        .as_ref()
        .map(|sender| (SENDER_HEADER, sender));
    for (name, value) in given
        .filter(|(name, _)| *name != SENDER_HEADER)
        .chain(sender)
    {
        if value.len() > MAX_HEADER_BYTES {
            return Err(BrokerError::Refused(format!(
                "header {name:?} is longer than {MAX_HEADER_BYTES} bytes"
            )));
        }
        headers.insert(short(name)?, AMQPValue::LongString(value.as_str().into()));
    }
    let mut properties = BasicProperties::default()
        .with_delivery_mode(PERSISTENT)
        .with_headers(headers);
    let setters: [(_, fn(_, _) -> _); 5] = [
        (
            message.message_id.as_deref(),
            BasicProperties::with_message_id,
        ),
        (
            message.correlation_id.as_deref(),
            BasicProperties::with_correlation_id,
        ),
        (message.reply_to.as_deref(), BasicProperties::with_reply_to),
        (
            message.content_type.as_deref(),
            BasicProperties::with_content_type,
        ),
        (sender.map(|_| account), BasicProperties::with_user_id),
    ];
    for (value, set) in setters {
        if let Some(value) = value {
            properties = set(properties, short(value)?);
        }
    }
    Ok(properties)
}

pub fn decode(body: Vec<u8>, properties: &BasicProperties, account: &str) -> Message {
    let text = |value: &Option<ShortString>| value.as_ref().map(ShortString::to_string);
    let mut headers = text_headers(properties);
    let user_id = match (text(properties.user_id()), headers.remove(SENDER_HEADER)) {
        (Some(validated), Some(sender)) if validated == account => Some(sender),
        (validated, _) => validated,
    };
    Message {
        body: body.into(),
        message_id: text(properties.message_id()),
        correlation_id: text(properties.correlation_id()),
        reply_to: text(properties.reply_to()),
        user_id,
        content_type: text(properties.content_type()),
        headers,
    }
}

/// How often a quorum queue has had this message back.
pub fn delivery_count(properties: &BasicProperties) -> i64 {
    let count = properties
        .headers()
        .as_ref()
        .and_then(|headers| headers.inner().get("x-delivery-count"));
    count.and_then(AMQPValue::as_long_long_int).unwrap_or(0)
}

pub fn short(text: &str) -> Result<ShortString> {
    ShortString::try_new(text)
        .map_err(|error| BrokerError::Refused(format!("a name or id does not fit AMQP: {error}")))
}

fn text_headers(properties: &BasicProperties) -> BTreeMap<String, String> {
    let texts = properties
        .headers()
        .iter()
        .flat_map(FieldTable::inner)
        .filter_map(|(name, value)| {
            let value = str::from_utf8(value.as_long_string()?.as_bytes()).ok()?;
            (value.len() <= MAX_HEADER_BYTES).then(|| (name.to_string(), value.to_owned()))
        });
    let (own, others): (Vec<_>, Vec<_>) = texts.partition(|(name, _)| {
        [SENDER_HEADER, QUEUE_HEADER, REASON_HEADER].contains(&name.as_str())
    });
    others.into_iter().take(MAX_HEADERS).chain(own).collect()
}
