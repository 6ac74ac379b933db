//! The demo's job and its script, which a model wrote. No hosted model was recorded for it.

use triyoke_domain::{Job, job::Format};
use triyoke_replay::Recording;

/// The app as the first round builds it, with both of its faults.
const FILES: [(&str, &str); 6] = [
    ("init.sh", include_str!("../demo/app/init.sh")),
    ("server.py", include_str!("../demo/app/server.py")),
    ("habits.py", include_str!("../demo/app/habits.py")),
    (
        "static/index.html",
        include_str!("../demo/app/static/index.html"),
    ),
    ("static/app.js", include_str!("../demo/app/static/app.js")),
    (
        "static/style.css",
        include_str!("../demo/app/static/style.css"),
    ),
];

pub fn job() -> Job {
    Job::parse(include_bytes!("../demo/job.yaml"), Format::Yaml)
        .expect("the demo's job is well-formed")
}

/// The script, with the app's files filled into the calls that write them.
pub fn recording() -> Recording {
    let script = Format::Yaml.parse(include_bytes!("../demo/script.yaml"));
    let mut recording: Recording = script.expect("the demo's script is well-formed");
    let replies = recording
        .conversations
        .iter_mut()
        .flat_map(|conversation| &mut conversation.replies);
    for call in replies
        .flat_map(|reply| &mut reply.calls)
        .filter(|call| call.name == "write_file")
    {
        if let Some((_, content)) = FILES.iter().find(|(path, _)| call.input["path"] == *path) {
            call.input["content"] = (*content).into();
        }
    }
    recording
}
