//! Runs an app in a sandbox for a person to try.

use std::{collections::BTreeMap, net::Ipv4Addr};

use clap::Args;
use serde_json::json;
use tokio::{io::copy_bidirectional, net::TcpListener};
use triyoke_client::RunService;
use triyoke_connection::{Owner, Sandbox, Stream};
use triyoke_domain::{App, Job, Launch, RunId};
use triyoke_egress::{Proxy, Reach};

use crate::{
    context::Context,
    exit::{CommandError, Exit, Result},
    input,
    reader::Reader,
    rounds::app_of,
    sandboxes,
    terminal::{note, with_spinner},
};

#[derive(Args)]
pub struct Preview {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
    /// Start this round's app in place of the delivered one
    #[arg(long)]
    round: Option<String>,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// A host that the app may reach; repeat it for more
    #[arg(long = "allow-host", value_name = "HOST", value_delimiter = ',')]
    allow_hosts: Vec<String>,
    /// A variable for the app; repeat it for more. A server does not hand out those of the job
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    variables: Vec<String>,
}

impl Preview {
    pub async fn execute(self, context: Context) -> Result {
        let context = context.for_run(&self.run)?;
        let id = &self.run;
        let service = context.reader().await?;
        let detail = service.detail(id).await?;
        let app = app_of(&detail, self.round.as_deref())?.filter(|app| app.launch.start.is_some());
        let app = app.ok_or_else(|| {
            CommandError::refused(format!("run {id} has no app with a start command"))
        })?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port.unwrap_or(0))).await;
        let listener = listener.map_err(|error| {
            CommandError::refused(format!("cannot listen ({error}); change --port"))
        })?;
        let job = self.with_values(&service, detail.job.clone()).await?;
        let (backend, egress) =
            sandboxes::for_preview(&context.settings, id, &job, &self.allow_hosts).await?;
        let proxy = Proxy::new(egress, reach(&*service, job.clone()).await);
        with_spinner("Preparing the sandbox image", backend.prepare())
            .await
            .map_err(CommandError::refused)?;

        let mut signals = triyoke_runtime::Signals::listen()?;
        let started = backend
            .start(&owner(id))
            .await
            .map_err(CommandError::refused)?;
        let showing = async {
            let sandbox = with_spinner(
                "Starting the app",
                self.launch(&service, &job, app, started.stream, proxy),
            )
            .await?;
            forward(&context, &listener, sandbox, &app.launch).await
        };
        let outcome = tokio::select! {
            outcome = showing => outcome,
            () = signals.next() => Ok(Exit::Success),
        };
        backend
            .remove(&started.id)
            .await
            .map_err(CommandError::error)?;
        outcome
    }

    /// `job` as a view shows it, with the values of its variables put back.
    async fn with_values(&self, service: &Reader, mut job: Job) -> Result<Job> {
        let mut values = match service {
            Reader::Store(runs) => runs.job_record(&self.run).await?.job.env,
            Reader::Server(_) => BTreeMap::new(),
        };
        values.extend(input::variables(&self.variables)?);
        if let Some(name) = job.env.keys().find(|name| !values.contains_key(*name)) {
            return Err(CommandError::refused(format!(
                "the app needs {name}, whose value the server keeps to itself; give it with --env"
            )));
        }
        job.env = values;
        job.check_env()?;
        Ok(job)
    }

    async fn launch(
        &self,
        service: &Reader,
        job: &Job,
        app: &App,
        stream: Box<dyn Stream>,
        proxy: Proxy,
    ) -> Result<Sandbox> {
        let bundle = service.bundle(&self.run, self.round.as_deref()).await?;
        let attachments = match service {
            Reader::Store(runs) => {
                let record = runs.job_record(&self.run).await?;
                runs.attached_files(&self.run, &record).await?
            }
            Reader::Server(_) => Vec::new(),
        };
        let preview = triyoke_workspace::Preview {
            job,
            app,
            bundles: vec![bundle],
            attachments,
        };
        let started = preview.start(stream, proxy).await;
        match started.map_err(CommandError::error)? {
            Ok(running) => Ok(running.workspace.sandbox.clone()),
            Err(fault) => Err(CommandError {
                exit: Exit::NotPassed,
                message: fault.report,
            }),
        }
    }
}

/// The sandbox's labels. No sweep looks at this installation.
/// The sandbox cannot be left behind all the same: it ends with its stream.
fn owner(id: &RunId) -> Owner {
    let installation = "preview".to_owned();
    let step = "preview".to_owned();
    Owner {
        installation,
        run: id.to_string(),
        step,
        token: std::process::id().to_string(),
    }
}

/// Which hosts the app may reach. As in the run itself,
/// an app that goes back to someone's own repository reaches only listed hosts.
async fn reach(service: &dyn RunService, mut job: Job) -> Reach {
    while let Some(earlier) = &job.continues {
        match service.detail(earlier).await {
            Ok(detail) => job = detail.job,
            Err(_) => return Reach::ListedOnly,
        }
    }
    if job.repo.is_some() {
        Reach::ListedOnly
    } else {
        Reach::Public
    }
}

/// Forwards each connection to the app. Returns only when the port fails.
async fn forward(
    context: &Context,
    listener: &TcpListener,
    sandbox: Sandbox,
    launch: &Launch,
) -> Result {
    let (port, path) = Launch::local_address(launch.url()).map_err(CommandError::error)?;
    let url = format!(
        "{}://{}{path}",
        launch.scheme(),
        listener.local_addr().map_err(CommandError::error)?
    );
    context.answer(&json!({ "url": url }), || url.clone())?;
    note("The app runs in a sandbox. Ctrl-C removes it, with whatever you entered.");
    loop {
        let (mut visitor, _) = listener.accept().await.map_err(CommandError::error)?;
        let sandbox = sandbox.clone();
        tokio::spawn(async move {
            match sandbox.connect_port(port).await {
                Ok(mut app) => {
                    _ = visitor.set_nodelay(true);
                    _ = copy_bidirectional(&mut visitor, &mut app).await;
                }
                Err(error) => note(format!("The app does not answer: {error}")),
            }
        });
    }
}
