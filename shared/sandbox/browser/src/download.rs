//! The files that pages download, and what an `expect` asks of the newest.

use serde_json::Value;
use triyoke_action::text::quote;
use triyoke_connection::Sandbox;

use crate::{action_error::ActionError, journal::Journal, json::string, page::Page};

pub const DOWNLOADS: &str = "/tmp/downloads";
const MAX_UNDER_WAY: usize = 20;
const MAX_READ_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Downloads {
    under_way: Vec<Download>,
    newest: Option<Download>,
}

#[derive(Clone)]
struct Download {
    id: String,
    name: String,
    progress: Progress,
}

#[derive(Clone, PartialEq)]
enum Progress {
    UnderWay,
    /// The file is at this path.
    Done(String),
    Failed,
}

impl Downloads {
    pub fn is_busy(&self) -> bool {
        !self.under_way.is_empty()
    }

    pub fn begin(&mut self, event: &Value) {
        if self.under_way.len() >= MAX_UNDER_WAY {
            self.under_way.remove(0);
        }
        let download = Download {
            id: string(&event["guid"]).into(),
            name: string(&event["suggestedFilename"]).into(),
            progress: Progress::UnderWay,
        };
        self.under_way.push(download.clone());
        self.newest = Some(download);
    }

    pub fn end(&mut self, event: &Value, journal: &mut Journal) {
        let Some(at) = self
            .under_way
            .iter()
            .position(|it| event["guid"] == it.id.as_str())
        else {
            return;
        };
        let Download { id, name, .. } = self.under_way.remove(at);
        let progress = if event["state"] == "completed" {
            let path = event["filePath"]
                .as_str()
                .map_or_else(|| format!("{DOWNLOADS}/{name}"), str::to_owned);
            let bytes = event["receivedBytes"].as_f64().unwrap_or_default();
            journal.notice(format!(
                "Downloaded {bytes} bytes to {}.",
                quote(&path, 300)
            ));
            Progress::Done(path)
        } else {
            journal.notice(format!("The download of {} failed.", quote(&name, 100)));
            Progress::Failed
        };
        if let Some(newest) = self.newest.as_mut().filter(|newest| newest.id == id) {
            newest.progress = progress;
        }
    }
}

/// Waits for the newest download to end, and fails unless it is as `wanted`.
pub async fn verify(
    page: &Page,
    sandbox: &Sandbox,
    wanted: &triyoke_action::Download,
) -> Result<(), ActionError> {
    let ended = page.until(|state| match &state.downloads.newest {
        Some(download) if download.progress == Progress::UnderWay => None,
        newest => Some(newest.clone()),
    });
    let download = match ended.await {
        Ok(Some(download)) => download,
        Ok(None) => return ActionError::refused("nothing was downloaded"),
        Err(ActionError::Stuck) => return ActionError::refused("the download did not finish"),
        Err(error) => return Err(error),
    };
    let name = quote(&download.name, 100);
    let Progress::Done(path) = download.progress else {
        return ActionError::refused(format!("the download of {name} failed"));
    };
    if !download.name.contains(&wanted.name) {
        return ActionError::refused(format!("the newest download is {name}"));
    }
    let Some(part) = &wanted.text else {
        return Ok(());
    };
    let bytes = sandbox.read_bytes(&path, MAX_READ_BYTES).await?;
    // CSV ends its lines in either way, and a reader sees no difference.
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    if text.contains(&part.replace("\r\n", "\n")) {
        return Ok(());
    }
    ActionError::refused(format!("{name} holds {}", quote(&text, 400)))
}
