//! An MCP server as the operator defines it, and how a session with it begins.

use std::time::Duration;

use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use rmcp::{
    RoleClient, ServiceExt,
    service::RunningService,
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde::Deserialize;
use tokio::io::DuplexStream;
use triyoke_domain::{Role, is_given_to, shown_host};
use triyoke_egress::{Policy, Refusal};
use url::Url;

const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(super) type Session = RunningService<RoleClient, ()>;

/// One `[agent.mcp.NAME]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    /// The roles that get its tools.
    pub roles: Vec<Role>,
    /// The tenants whose jobs get them; `*` stands for all. By default all get a `command`, and
    /// `default` a `url`.
    pub tenants: Vec<String>,
    /// A bash command that starts a stdio server in the step's sandbox.
    pub command: Option<String>,
    /// Or else a streamable HTTP server, which the worker calls.
    pub url: Option<Url>,
    /// The worker's variable that holds that server's credential.
    pub token_env: Option<String>,
    /// The header that carries it as it is. By default it is sent as a bearer token.
    pub token_header: Option<String>,
    /// The only tools to offer, by the server's own names. All by default.
    pub tools: Option<Vec<String>>,
    /// For starting the server, and for each call.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
}

pub(crate) struct McpServer {
    pub name: String,
    pub settings: McpSettings,
    token: Option<String>,
    credential: Option<(HeaderName, HeaderValue)>,
}

impl McpServer {
    pub fn new(
        name: &str,
        settings: &McpSettings,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        check(name, settings)?;
        let read = |name: &String| {
            let token = variable(name)
                .map(|token| token.trim().to_owned())
                .filter(|token| !token.is_empty());
            token.ok_or(format!("{name} is not set"))
        };
        let token = settings.token_env.as_ref().map(read).transpose()?;
        let credential = token
            .as_deref()
            .map(|token| credential(settings.token_header.as_deref(), token))
            .transpose()?;
        Ok(Self {
            name: name.to_owned(),
            settings: settings.clone(),
            token,
            credential,
        })
    }

    pub fn is_sandboxed(&self) -> bool {
        self.settings.command.is_some()
    }

    /// Whether the tenant's jobs may use it. A `url` is called with the operator's credential and
    /// from the operator's network. A `command` has neither.
    pub fn serves(&self, tenant: &str) -> bool {
        (self.is_sandboxed() && self.settings.tenants.is_empty())
            || is_given_to(&self.settings.tenants, tenant)
    }

    /// Refuses an unlisted host. A `url` gets whatever the model sends, so a run that holds
    /// someone's code may use it only if its host is listed.
    pub fn may_see_private_code(&self, egress: &Policy) -> Result<(), Refusal> {
        let Some(url) = &self.settings.url else {
            return Ok(());
        };
        egress.require_listed(
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default(),
        )
    }

    /// `text` with only the host of the URL. Errors quote the URL, in whose path or query some
    /// services put the key.
    pub fn without_url(&self, text: String) -> String {
        match &self.settings.url {
            Some(url) => text.replace(url.as_str(), &shown_host(url.as_str())),
            None => text,
        }
    }

    /// The token and the URL's query, where some services put the key.
    pub fn secrets(&self) -> Vec<String> {
        let query = self
            .settings
            .url
            .as_ref()
            .and_then(Url::query)
            .map(str::to_owned);
        self.token.iter().cloned().chain(query).collect()
    }

    pub async fn connect_process(process: DuplexStream) -> Result<Session, String> {
        let (output, input) = tokio::io::split(process);
        let transport =
            AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
        ().serve(transport).await.map_err(|error| error.to_string())
    }

    /// Begins a session over HTTP. Redirects are not followed, since they could take the credential
    /// to another host.
    pub async fn connect_remote(&self, url: &Url) -> Result<Session, String> {
        let client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .build();
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(self.credential.iter().cloned().collect())
            .max_sse_event_size(MAX_MESSAGE_BYTES)
            .max_json_response_size(MAX_MESSAGE_BYTES);
        let transport = StreamableHttpClientTransport::with_client(
            client.map_err(|error| error.to_string())?,
            config,
        );
        ().serve(transport).await.map_err(|error| error.to_string())
    }
}

impl Default for McpSettings {
    fn default() -> Self {
        Self {
            roles: Vec::new(),
            tenants: Vec::new(),
            command: None,
            url: None,
            token_env: None,
            token_header: None,
            tools: None,
            timeout: Duration::from_secs(120),
        }
    }
}

fn check(name: &str, settings: &McpSettings) -> Result<(), &'static str> {
    let is_name = (1..=24).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    Err(match (&settings.command, &settings.url) {
        _ if !is_name => "a server's name has 1 to 24 letters, digits and hyphens",
        _ if settings.roles.is_empty() => "list the `roles` that get its tools",
        _ if settings.timeout.is_zero() => "`timeout` must be above 0",
        (Some(_), Some(_)) | (None, None) => "give either `command` or `url`",
        (Some(_), _) if settings.token_env.is_some() => {
            "no credential may enter a sandbox; run the server at a `url`"
        }
        (_, Some(url)) if !["http", "https"].contains(&url.scheme()) => {
            "`url` must be http or https"
        }
        (_, Some(url)) if !url.username().is_empty() || url.password().is_some() => {
            "move the URL's login to `token_env`"
        }
        _ => return Ok(()),
    })
}

fn credential(
    header: Option<&str>,
    token: &str,
) -> Result<(HeaderName, HeaderValue), &'static str> {
    let (name, value) = match header {
        Some(name) => (
            name.parse()
                .map_err(|_| "`token_header` is not a header's name")?,
            token.to_owned(),
        ),
        None => (AUTHORIZATION, format!("Bearer {token}")),
    };
    let mut value = HeaderValue::try_from(value)
        .map_err(|_| "the token holds a character that no header can")?;
    value.set_sensitive(true);
    Ok((name, value))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_faulty_definition_is_refused_with_its_remedy() {
        let problem = |mut settings: Value| {
            settings["roles"] = json!(["generator"]);
            McpServer::new("docs", &serde_json::from_value(settings).unwrap(), |_| None)
                .err()
                .unwrap()
        };
        assert_eq!(problem(json!({})), "give either `command` or `url`");
        assert!(
            problem(json!({"command": "x", "token_env": "KEY"}))
                .contains("no credential may enter")
        );
        assert_eq!(
            problem(json!({"url": "http://me:marker@127.0.0.1/"})),
            "move the URL's login to `token_env`"
        );
        assert_eq!(
            problem(json!({"url": "http://127.0.0.1/", "token_env": "KEY"})),
            "KEY is not set"
        );
    }
}
