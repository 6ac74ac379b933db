//! The dead letters: messages that no worker could use.

use clap::Subcommand;
use serde_json::{Value, json};
use triyoke_broker::{Broker, DeadLetter};
use triyoke_domain::{
    text::{counted, headline},
    with_hosts_only,
};

use crate::{
    context::Context,
    exit::{CommandError, Result},
    terminal::table,
};

#[derive(Subcommand)]
pub enum Dead {
    /// List dead letters, oldest first
    List {
        /// The most to list
        #[arg(long, value_name = "N", default_value_t = 100)]
        limit: usize,
    },
    /// Send dead letters back to their queues
    Requeue {
        /// Their numbers, as `triyoke dead list` shows them
        #[arg(required_unless_present = "all", value_name = "NUMBER")]
        numbers: Vec<usize>,
        /// Send all of them back
        #[arg(long, conflicts_with = "numbers")]
        all: bool,
    },
}

impl Dead {
    pub async fn execute(self, context: Context) -> Result {
        if context.settings.broker.amqp_url.is_none() {
            return Err(CommandError::refused(
                "dead letters are kept in RabbitMQ; set TRIYOKE_AMQP_URL",
            ));
        }
        let broker = Broker::amqp(&context.settings.broker).await?;
        match self {
            Self::List { limit } => list(&context, &broker.dead_letters(limit).await?),
            Self::Requeue { numbers, all } => {
                let chosen = |number, _: &DeadLetter| all || numbers.contains(&number);
                let requeued = broker.requeue_dead(chosen).await?;
                context.answer(&json!({ "requeued": requeued }), || {
                    format!("Requeued {}.", counted(requeued, "message"))
                })
            }
        }
    }
}

fn list(context: &Context, letters: &[DeadLetter]) -> Result {
    let mut rows = vec![["NUMBER", "QUEUE", "REASON", "BODY"].map(str::to_owned)];
    let mut values = Vec::new();
    for (number, letter) in (1..).zip(letters) {
        let DeadLetter {
            queue,
            reason,
            message,
        } = letter;
        let queue = queue.as_ref().map(ToString::to_string);
        // A refused job may hold a webhook's secret address, or a repository's with a token in it.
        let body = with_hosts_only(&without_materials(&message.body));
        values.push(json!({
            "number": number,
            "queue": queue,
            "reason": reason,
            "message_id": message.message_id,
            "body": body,
        }));
        rows.push([
            format!("{number}"),
            queue.unwrap_or_default(),
            headline(reason, 100),
            headline(&body, 60),
        ]);
    }
    context.answer(&values, || {
        if letters.is_empty() {
            "No dead letters.".to_owned()
        } else {
            table(&rows)
        }
    })
}

/// A message's text, without the values of a job's `env` and the contents of its attachments. One
/// that is not JSON is cut where either may begin.
fn without_materials(body: &[u8]) -> String {
    const KEYS: [&str; 2] = ["env", "attachments"];
    let text = String::from_utf8_lossy(body);
    let starts = KEYS
        .iter()
        .filter_map(|key| text.find(&format!("\"{key}\"")));
    match (starts.min(), serde_json::from_str(&text)) {
        (None, _) => text.into_owned(),
        (Some(_), Ok(Value::Object(mut job))) => {
            for (_, value) in job
                .iter_mut()
                .filter(|(key, _)| KEYS.contains(&key.as_str()))
            {
                *value = "[masked]".into();
            }
            Value::Object(job).to_string()
        }
        (Some(start), _) => format!("{}[masked]", &text[..start]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_job_shows_no_value_of_its_env() {
        assert_eq!(
            without_materials(br#"{"env": {"A": "marker"}, "mod": 1}"#),
            r#"{"env":"[masked]","mod":1}"#
        );
        assert_eq!(
            without_materials(br#"{"mod": 1, "env": {"A": "marker"#),
            r#"{"mod": 1, [masked]"#
        );
    }
}
