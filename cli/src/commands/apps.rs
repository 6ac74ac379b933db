//! Lists named apps, or shows or deletes one.

use clap::Args;
use serde_json::json;
use triyoke_domain::{
    Status,
    text::{counted, headline},
};
use triyoke_report::format;
use triyoke_runs::{AppDetail, AppVersion, AppView};

use crate::{context::Context, exit::Result, terminal};

#[derive(Args)]
pub struct Apps {
    /// Show this app's versions and criteria
    name: Option<String>,
    /// Whose apps are meant
    #[arg(long)]
    tenant: Option<String>,
    /// Forget the app's name and versions. Its runs stay
    #[arg(long, requires = "name")]
    delete: bool,
}

impl Apps {
    pub async fn execute(self, context: Context) -> Result {
        let service = context.reader().await?;
        let tenant = self.tenant.as_deref();
        match &self.name {
            None => {
                let apps = service.apps(tenant).await?;
                context.answer(&apps, || list(&apps))
            }
            Some(name) if self.delete => {
                service.delete_app(tenant, name).await?;
                context.answer(&json!({"deleted": name}), || {
                    format!("Deleted app {name}. Its runs stay.")
                })
            }
            Some(name) => {
                let detail = service.app(tenant, name).await?;
                context.answer(&detail, || in_full(&detail))
            }
        }
    }
}

fn list(apps: &[AppView]) -> String {
    if apps.is_empty() {
        return "No apps. A job makes one with --app NAME.".to_owned();
    }
    let heading = [
        "APP", "TENANT", "VERSION", "CRITERIA", "COST", "AT WORK", "WAITING",
    ]
    .map(str::to_owned);
    let row = |app: &AppView| {
        [
            app.name.clone(),
            app.tenant.clone(),
            app.version.to_string(),
            app.criteria_count.to_string(),
            format::dollars(Some(app.cost_usd)),
            app.current
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
            app.waiting.len().to_string(),
        ]
    };
    terminal::table(&Vec::from_iter(
        [heading].into_iter().chain(apps.iter().map(row)),
    ))
}

fn in_full(detail: &AppDetail) -> String {
    let mut lines = vec![list(std::slice::from_ref(&detail.app))];
    lines.extend(detail.versions.iter().map(version));
    lines.join("\n\n")
}

fn version(version: &AppVersion) -> String {
    let judged = if version.status == Status::Passed {
        ""
    } else {
        ", not judged"
    };
    let head = format!(
        "Version {}: {}\nRun {}, commit {}, {}{judged}. It added {}.",
        version.number,
        version.title,
        version.run,
        format::commit(&version.commit),
        format::dollars(version.cost_usd),
        counted(version.added.len(), "criterion"),
    );
    let added = version
        .added
        .iter()
        .map(|it| format!("\n  + {} {}", it.id, headline(&it.parts().0, 110)));
    let retired = version
        .retired
        .iter()
        .map(|it| format!("\n  - {}", headline(&it.words(), 400)));
    head + &added.chain(retired).collect::<String>()
}
