//! Takes each request to the part that answers it.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::Serialize;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc,
};
use triyoke_protocol::{
    Channel, Confined, Confinement, DaemonOptions, Mux, PROXY_TUNNEL, Reply, Request, Script, Side,
    VERSION, exchange_heartbeats, receive, send,
};

use crate::{
    blocking::lock, confine, files::Files, mark::Mark, places::Places, ports, shell::Shell,
    workspace::Workspace,
};

const HELLO_WAIT: Duration = Duration::from_secs(120);
const GUEST_POLL: Duration = Duration::from_secs(1);

struct Daemon {
    shell: Arc<Shell>,
    files: Files,
    workspace: Mutex<Workspace>,
    places: Places,
    mark: Mutex<Option<Mark>>,
    proxy_port: u16,
    worker_events: mpsc::UnboundedSender<WorkerEvent>,
}

/// A change in the connection to the worker.
enum WorkerEvent {
    Greeted,
    Ended(String),
}

/// Returns the reason why the worker left, once every process has been ended.
pub async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    options: DaemonOptions,
) -> io::Result<String> {
    let (proxy, proxy_port) = ports::bind(0).await.map_err(io::Error::other)?;
    let places = Places::of(&options);
    let shell = Shell::start(&options, &places, proxy_port)?;
    let (worker_events, events) = mpsc::unbounded_channel();
    let workspace = Mutex::new(Workspace::new(options.workspace.clone(), shell.processes()));
    let files = Files::new(options.workspace);
    let daemon = Arc::new(Daemon {
        shell: shell.clone(),
        files,
        workspace,
        places,
        mark: Mutex::default(),
        proxy_port,
        worker_events,
    });
    let (mux, driver) = Mux::new(stream, Side::Daemon, move |mux, channel| {
        // An error here means that the worker dropped the call, so there is nobody to tell.
        tokio::spawn(answer(daemon.clone(), mux.clone(), channel));
    });
    tokio::spawn(ports::forward(proxy, PROXY_TUNNEL, mux));
    let reason = tokio::select! {
        reason = driver => reason,
        reason = until_worker_leaves(events) => reason,
    };
    // A guest stays to read the output of what it started, which a closed pipe would kill.
    while options.guest && !shell.processes().unspared().is_empty() {
        tokio::time::sleep(GUEST_POLL).await;
    }
    shell.processes().end_everything().await;
    Ok(reason)
}

async fn until_worker_leaves(mut events: mpsc::UnboundedReceiver<WorkerEvent>) -> String {
    let mut event = tokio::time::timeout(HELLO_WAIT, events.recv())
        .await
        .ok()
        .flatten();
    loop {
        match event {
            Some(WorkerEvent::Greeted) => event = events.recv().await,
            Some(WorkerEvent::Ended(reason)) => return reason,
            None => return "no worker greeted it".to_owned(),
        }
    }
}

async fn answer(daemon: Arc<Daemon>, mux: Mux, mut channel: Channel) -> io::Result<()> {
    let shell = &daemon.shell;
    match receive(&mut channel).await? {
        Request::Hello { version, heartbeat } => daemon.greet(channel, version, heartbeat).await,
        Request::Run {
            script,
            timeout,
            stdin_bytes,
            output_cap,
        } => {
            let output = shell
                .run(&script, timeout, stdin_bytes, output_cap, &mut channel)
                .await;
            send(&mut channel, &output).await
        }
        Request::StartJob(script) => send(&mut channel, &shell.start_job(&script).await).await,
        Request::JobOutput { job, wait } => {
            let output = shell.job_output(job, wait, &mut channel).await;
            send(&mut channel, &output).await
        }
        Request::StopJob(job) => send(&mut channel, &shell.stop_job(job).await).await,
        Request::StopAll => send(&mut channel, &shell.stop_all().await).await,
        Request::SpawnPiped(script) => shell.piped.serve(&script, channel).await,
        Request::PipedStderr(id) => send(&mut channel, &shell.piped.stderr(id)).await,
        Request::StopPiped(id) => send(&mut channel, &shell.piped.stop(id).await).await,
        Request::ConnectPort(port) => ports::connect(port, channel).await,
        Request::ServePort(port) => send(&mut channel, &ports::serve(port, mux).await).await,
        Request::ReadText {
            path,
            first_line,
            max_lines,
        } => {
            daemon
                .on_thread(channel, move |daemon, _| {
                    daemon.files.read_text(&path, first_line, max_lines)
                })
                .await
        }
        Request::ReadBytes { path, max } => daemon.files.send_bytes(&path, max, channel).await,
        Request::WriteFile { path, length } => {
            let write = move |daemon: &Daemon, channel: &mut Channel| {
                daemon.keep_if_written(&path, daemon.files.write(&path, length, channel))
            };
            daemon.on_thread(channel, write).await
        }
        Request::EditFile {
            path,
            old,
            new,
            replace_all,
        } => {
            let edit = move |daemon: &Daemon, _: &mut Channel| {
                daemon.keep_if_written(&path, daemon.files.edit(&path, &old, &new, replace_all))
            };
            daemon.on_thread(channel, edit).await
        }
        Request::Snapshot { received } => {
            daemon
                .on_thread(channel, move |daemon, channel| {
                    lock(&daemon.workspace).snapshot(received, channel)
                })
                .await
        }
        Request::Restore { entries } => {
            daemon
                .on_thread(channel, move |daemon, channel| {
                    lock(&daemon.workspace).restore(entries, channel)
                })
                .await
        }
        Request::Mark => daemon.on_thread(channel, |daemon, _| daemon.mark()).await,
        Request::Reset => {
            daemon
                .on_thread(channel, |daemon, _| daemon.with_mark("reset", Mark::reset))
                .await
        }
        Request::TakeAway { kept } => {
            let take = move |daemon: &Daemon, _: &mut Channel| {
                daemon.with_mark("take away", |mark| mark.take_away(&kept))
            };
            daemon.on_thread(channel, take).await
        }
        Request::RunConfined {
            script,
            timeout,
            confinement,
        } => {
            let confined = daemon
                .run_confined(script, timeout, confinement, &mut channel)
                .await;
            send(&mut channel, &confined).await
        }
    }
}

impl Daemon {
    async fn greet(
        &self,
        mut channel: Channel,
        version: u32,
        heartbeat: Duration,
    ) -> io::Result<()> {
        if version != VERSION {
            let refusal = format!(
                "the sandbox's daemon speaks protocol {VERSION} and this worker {version}; rebuild the image with \
                 `triyoke image build`"
            );
            return send(&mut channel, &Reply::<u16>::Err(refusal)).await;
        }
        send(&mut channel, &Reply::Ok(self.proxy_port)).await?;
        self.worker_events
            .send(WorkerEvent::Greeted)
            .map_err(io::Error::other)?;
        let reason = exchange_heartbeats(channel, heartbeat).await;
        self.worker_events
            .send(WorkerEvent::Ended(reason))
            .map_err(io::Error::other)
    }

    fn mark(&self) -> Reply<()> {
        let mut mark = lock(&self.mark);
        *mark = None;
        let taken = Mark::take(self.places.clone(), &self.shell.processes());
        *mark = Some(taken.map_err(|error| format!("Cannot copy the app's files: {error}."))?);
        Ok(())
    }

    fn with_mark<T>(&self, verb: &str, work: impl FnOnce(&mut Mark) -> io::Result<T>) -> Reply<T> {
        match lock(&self.mark).as_mut() {
            Some(mark) => work(mark),
            None => Err(io::Error::other("they were never marked")),
        }
        .map_err(|error| format!("Cannot {verb} the app's files: {error}."))
    }

    async fn run_confined(
        self: &Arc<Self>,
        script: Script,
        timeout: Duration,
        confinement: Confinement,
        channel: &mut Channel,
    ) -> Reply<Result<Confined, String>> {
        let daemon = self.clone();
        let find = move || daemon.with_mark("guard", |mark| Ok(mark.guard.clone()));
        let guard = tokio::task::spawn_blocking(find)
            .await
            .map_err(|error| error.to_string())??;
        let command = confine::Command {
            script,
            timeout,
            confinement,
            proxy_port: self.proxy_port,
        };
        guard.run(command, &self.shell, channel).await
    }

    /// Has snapshots keep the file at `path`, if `written` says that it was changed.
    fn keep_if_written<T>(&self, path: &str, written: Reply<T>) -> Reply<T> {
        if written.is_ok() {
            lock(&self.workspace).note_written(path);
        }
        written
    }

    /// File work may be slow, and must not hold up heartbeats, deadlines or tunnels.
    async fn on_thread<T: Serialize + Send + Sync + 'static>(
        self: &Arc<Self>,
        mut channel: Channel,
        work: impl FnOnce(&Self, &mut Channel) -> Reply<T> + Send + 'static,
    ) -> io::Result<()> {
        let daemon = self.clone();
        let (reply, mut channel) =
            tokio::task::spawn_blocking(move || (work(&daemon, &mut channel), channel)).await?;
        send(&mut channel, &reply).await
    }
}
