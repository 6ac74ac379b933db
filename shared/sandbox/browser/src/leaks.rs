//! Leads about access: a signed-in user's requests, sent again as another user and as nobody.
//!
//! A text that the user typed counts as private if the app gives it to them at an address where it
//! keeps it from the stranger, and at none that the stranger's own pages asked for. So what is
//! public or shared gives no lead.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::json;
use tokio::time::timeout;
use triyoke_action::text::{quote, word};
use triyoke_connection::Sandbox;
use url::Url;

use crate::{
    cdp::Connection,
    journal::lead,
    resend::Identity,
    trail::{Asked, Trail},
};

const PATIENCE: Duration = Duration::from_secs(3);
const MAX_READS: usize = 12;
const MAX_WRITES: usize = 3;
/// A small server turns more connections away.
const AT_ONCE: usize = 4;
/// Addresses with these words change something by a GET, never end, or are meant for anyone.
const LEFT_ALONE: [&str; 13] = [
    "logout", "log-out", "signout", "sign-out", "sign_out", "delete", "socket", "stream", "share",
    "invit", "public", "token", "reset",
];
const SHORTEST_SECRET: usize = 20;
/// What a stranger writes in place of the user's text.
const MARK: &str = "Stranger4711";

struct Person {
    /// As a lead names them.
    words: String,
    identity: Identity,
    trail: Trail,
    /// What their own pages have asked for, and those of people who were not signed in.
    meant: Vec<Asked>,
}

struct Pair<'a> {
    sandbox: &'a Sandbox,
    owner: &'a Person,
    stranger: &'a Person,
}

/// Sends nothing unless a user has signed in and then typed something.
pub async fn find(connection: &Connection, sandbox: &Sandbox) -> Vec<String> {
    let mut leads = Vec::new();
    let search = async {
        let people = people(connection).await;
        for owner in people.iter().filter(|it| !it.trail.texts.is_empty()) {
            for stranger in people.iter().filter(|it| it.words != owner.words) {
                let pair = Pair {
                    sandbox,
                    owner,
                    stranger,
                };
                // What nobody can do, any user can.
                if let Some(lead) = pair.leak().await {
                    leads.push(lead);
                    break;
                }
            }
        }
    };
    drop(timeout(PATIENCE, search).await);
    leads
}

/// Nobody, and then the users who have signed in.
async fn people(connection: &Connection) -> Vec<Person> {
    let trails = connection.state().trails.clone();
    let as_nobody: Vec<Asked> = trails
        .values()
        .flat_map(|it| it.as_nobody.clone())
        .collect();
    let mut people = vec![Person {
        words: "nobody".into(),
        identity: Identity::default(),
        trail: Trail::default(),
        meant: reads(&as_nobody),
    }];
    for (context, mut trail) in trails.into_iter().filter(|(_, it)| it.is_signed_in) {
        let params = json!({"browserContextId": context});
        let reply = connection.call("", "Storage.getCookies", params).await;
        let cookies = reply.ok().and_then(|it| it["cookies"].as_array().cloned());
        let identity = Identity {
            cookies: cookies.unwrap_or_default(),
            headers: std::mem::take(&mut trail.proofs),
        };
        let words = connection.state().user_words(&context);
        let meant = [reads(&trail.asked), reads(&as_nobody)].concat();
        people.push(Person {
            words,
            identity,
            trail,
            meant,
        });
    }
    people
}

impl Pair<'_> {
    async fn leak(&self) -> Option<String> {
        let (owner, stranger) = (&self.owner.words, &self.stranger.words);
        let mut reads = reads(&self.owner.trail.asked);
        reads.truncate(MAX_READS);
        let theirs = self.answers(self.stranger, &reads).await?;
        let got = |text: &str| {
            let mut answers = reads.iter().zip(&theirs);
            answers.find(|(asked, body)| body.contains(text) && !echoes(&asked.url, text))
        };
        let mut texts = self.owner.trail.texts.clone();
        texts.retain(|text| got(text).is_some() || self.writes_of(text).next().is_some());
        if texts.is_empty() {
            return None;
        }

        let own = self.answers(self.owner, &reads).await?;
        let meant = self.answers(self.stranger, &self.stranger.meant).await?;
        texts.retain(|text| is_private(text, &own, &theirs, &meant));
        if let Some((text, (asked, _))) = texts.iter().find_map(|it| Some((it, got(it)?))) {
            let what = format!(
                "GET sent again as {stranger} got {}, which {owner} typed and the app hides from \
                 them elsewhere",
                quote(text, 60)
            );
            return Some(lead(asked.url.as_str(), &what));
        }

        let writes: Vec<Asked> = texts.iter().flat_map(|it| self.writes_of(it)).collect();
        for write in writes.iter().take(MAX_WRITES) {
            self.stranger.identity.send(self.sandbox, write).await?;
            // A status says little, as many apps answer 200 to a write that changed nothing.
            let own = self.answers(self.owner, &reads).await?;
            if own.iter().any(|body| body.contains(MARK)) {
                let method = word(&write.method.to_lowercase()).to_uppercase();
                let what = format!(
                    "{method} sent again as {stranger} changed data of {owner} that the app hides \
                     from them"
                );
                return Some(lead(write.url.as_str(), &what));
            }
        }
        None
    }

    /// None if one of them is missing, since it may be the one that shows a text to be public.
    async fn answers(&self, sender: &Person, reads: &[Asked]) -> Option<Vec<String>> {
        let sendings: Vec<_> = reads
            .iter()
            .map(|it| sender.identity.send(self.sandbox, it))
            .collect();
        let answers: Vec<_> = stream::iter(sendings).buffered(AT_ONCE).collect().await;
        answers.into_iter().collect()
    }

    /// The owner's writes of `text` to an item, with `MARK` in its place. A write to no item would
    /// only make one of the stranger's own.
    fn writes_of(&self, text: &str) -> impl Iterator<Item = Asked> {
        let forms = [
            text.into(),
            text.replace(' ', "+"),
            text.replace(' ', "%20"),
        ];
        let asked = self.owner.trail.asked.iter();
        let writes =
            asked.filter(|it| it.method != "GET" && names_item(&it.url) && may_resend(&it.url));
        writes.filter_map(move |write| {
            let form = forms.iter().find(|form| write.body.contains(*form))?;
            let body = write.body.replace(form, MARK);
            Some(Asked {
                body,
                ..write.clone()
            })
        })
    }
}

/// The GETs that may be sent again, newest first.
fn reads(asked: &[Asked]) -> Vec<Asked> {
    let asked = asked.iter().rev();
    let reads = asked.filter(|it| it.method == "GET" && may_resend(&it.url));
    reads.cloned().collect()
}

/// `own` and `theirs` are the answers to the same requests. `meant` is what the stranger's own
/// pages get.
fn is_private(text: &str, own: &[String], theirs: &[String], meant: &[String]) -> bool {
    let is_withheld =
        |(own, theirs): (&String, &String)| own.contains(text) && !theirs.contains(text);
    own.iter().zip(theirs).any(is_withheld) && !meant.iter().any(|body| body.contains(text))
}

fn may_resend(url: &Url) -> bool {
    let address = url.as_str().to_lowercase();
    // Whoever knows such an address is meant to get in.
    let is_secret = |part: &str| {
        part.len() >= SHORTEST_SECRET
            && !is_uuid(part)
            && part.contains(|it: char| it.is_ascii_digit())
    };
    !LEFT_ALONE.iter().any(|word| address.contains(word))
        && !address.split(['/', '?', '&', '=']).skip(3).any(is_secret)
}

fn names_item(url: &Url) -> bool {
    let mut parts = url.path().split('/');
    parts.any(|part| part.parse::<u64>().is_ok() || is_uuid(part))
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// Whether an answer may only be repeating its address, as a search does.
fn echoes(url: &Url, text: &str) -> bool {
    let letters = |text: &str| {
        text.replace("%20", "")
            .replace([' ', '+', '-', '_'], "")
            .to_lowercase()
    };
    letters(url.as_str()).contains(&letters(text))
        || url.query_pairs().any(|(_, value)| value.contains(text))
}
