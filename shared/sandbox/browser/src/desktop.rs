//! What a desktop browser would show outside the page, so that a working button does not look dead.
//! No I/O.

use serde_json::Value;
use triyoke_action::text::quote;

use crate::json::string;

const OTHER_PROGRAMS: [&str; 4] = ["mailto:", "tel:", "sms:", "webcal:"];

/// The report's line for an event of a tab, if it needs one.
pub fn notice(method: &str, event: &Value) -> Option<String> {
    let would = match method {
        "Runtime.bindingCalled" => match string(&event["payload"]).split_once(' ')? {
            ("print", _) => "open its print dialog".into(),
            ("picker", _) => "ask for a file or a folder, which cannot be done here".into(),
            ("notification", title) => format!("show the notification {}", quote(title, 100)),
            ("place", _) => "tell the page where it is; give viewport a latitude and a longitude".into(),
            _ => return None,
        },
        "Page.frameRequestedNavigation" | "Page.windowOpen" => {
            let url = string(&event["url"]);
            OTHER_PROGRAMS.iter().find(|it| url.starts_with(*it))?;
            format!("open {} in another program", quote(url, 200))
        }
        "Network.responseReceived" if asks_for_login(event) => {
            "ask for a name and a password; goto an address like http://name:password@localhost:8000/"
                .into()
        }
        _ => return None,
    };
    Some(format!("A desktop browser would {would}."))
}

fn asks_for_login(event: &Value) -> bool {
    let response = &event["response"];
    let mut headers = response["headers"].as_object().into_iter().flatten();
    response["status"] == 401
        && headers.any(|(name, value)| {
            let scheme = string(value).to_lowercase();
            name.eq_ignore_ascii_case("www-authenticate")
                && (scheme.starts_with("basic") || scheme.starts_with("digest"))
        })
}
