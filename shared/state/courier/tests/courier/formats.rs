//! What was once sent or stored stays readable. `TRIYOKE_RECORD=1` writes missing fixtures and the
//! current schema.

use std::{fs, path::Path};

use serde_json::Value;
use triyoke_runs::{Announcement, Change, format};

use crate::rig::Rig;

/// Every field of the fixture for the event's type must still be there, with the same JSON type.
pub fn assert_like_fixture(event: &Value) {
    let name = format!("tests/fixtures/{}.json", event["type"].as_str().unwrap());
    let fixture = recorded(&name, event, false);
    assert_keeps(&fixture, event, &name);
    for constant in ["specversion", "source", "datacontenttype", "dataschema"] {
        assert_eq!(event[constant], fixture[constant]);
    }
}

#[test]
fn the_published_schema_is_current() {
    let schema = triyoke_courier::event_schema();
    assert_eq!(
        recorded("../../../docs/schemas/event.v1.json", &schema, true),
        schema,
        "run with TRIYOKE_RECORD=1"
    );
}

#[tokio::test]
async fn a_letter_stored_by_the_first_release_is_still_read() {
    let rig = Rig::on_one_machine().await;
    let id = rig
        .submit(serde_json::json!({ "webhook": "https://receiver.test" }))
        .await;
    let stored = rig
        .runs
        .store()
        .read_log(&format!("outbox/webhook/{id}"), 0, 1)
        .await
        .unwrap();

    let fixture = recorded(
        "tests/fixtures/stored-letter.v1.json",
        &serde_json::from_slice(&stored[0]).unwrap(),
        false,
    );

    let announcement: Announcement =
        format::decode("the fixture", fixture.to_string().as_bytes()).unwrap();
    assert_eq!(
        (announcement.change, &*announcement.run.title),
        (Change::Accepted, "A timer")
    );
}

fn recorded(name: &str, current: &Value, may_replace: bool) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if std::env::var_os("TRIYOKE_RECORD").is_some() && (may_replace || !path.exists()) {
        fs::write(&path, format!("{current:#}\n")).unwrap();
    }
    serde_json::from_slice(&fs::read(&path).unwrap_or_else(|error| panic!("{name}: {error}")))
        .unwrap()
}

fn assert_keeps(old: &Value, new: &Value, place: &str) {
    assert_eq!(
        std::mem::discriminant(old),
        std::mem::discriminant(new),
        "{place} changed its type"
    );
    for (key, old) in old.as_object().into_iter().flatten() {
        let place = format!("{place}: {key}");
        assert_keeps(
            old,
            new.get(key).unwrap_or_else(|| panic!("{place} is gone")),
            &place,
        );
    }
}
