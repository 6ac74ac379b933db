//! The server's tokens. They are managed on the store itself, so that no token can make another.

use clap::Subcommand;
use secrecy::ExposeSecret;
use serde_json::json;
use triyoke_server::{Grant, IssuedToken, Tokens};
use triyoke_store::Store;

use crate::{
    context::Context,
    exit::Result,
    terminal::{note, table},
};

#[derive(Subcommand)]
pub enum Token {
    /// Make a token and print it, once
    Create {
        /// What the token is for
        #[arg(default_value = "unnamed")]
        name: String,
        /// The tenant whose runs it reaches
        #[arg(long, default_value = triyoke_domain::DEFAULT_TENANT)]
        tenant: String,
        /// Reach every tenant's runs, and the metrics
        #[arg(long)]
        operator: bool,
        /// Change nothing
        #[arg(long)]
        read_only: bool,
    },
    /// List the tokens, without their secrets
    List,
    /// Refuse a token from now on
    Revoke {
        /// As `triyoke token list` shows it
        id: String,
    },
}

impl Token {
    pub async fn execute(self, context: Context) -> Result {
        if context.url.is_some() {
            note(
                "Tokens are kept in the store in your settings, and the server at TRIYOKE_URL must use the same.",
            );
        }
        let tokens = Tokens::new(&Store::open(&context.settings.store).await?);
        match self {
            Self::Create {
                name,
                tenant,
                operator,
                read_only,
            } => {
                let IssuedToken { token, secret } = tokens
                    .create(
                        &name,
                        Grant {
                            tenant,
                            operator,
                            read_only,
                        },
                    )
                    .await?;
                note(format!(
                    "Made token {}. Keep it now, since it cannot be shown again.",
                    token.id
                ));
                let mut value = json!(token);
                value["token"] = secret.expose_secret().into();
                context.answer(&value, || secret.expose_secret().to_owned())
            }
            Self::List => {
                let tokens = tokens.list().await?;
                let heading = ["ID", "TENANT", "MAY", "CREATED", "NAME"].map(str::to_owned);
                context.answer(&tokens, || {
                    table(
                        &[heading]
                            .into_iter()
                            .chain(tokens.iter().map(row))
                            .collect::<Vec<_>>(),
                    )
                })
            }
            Self::Revoke { id } => {
                tokens.revoke(&id).await?;
                context.answer(&json!({"id": id, "revoked": true}), || {
                    format!("Revoked token {id}.")
                })
            }
        }
    }
}

fn row(token: &triyoke_server::Token) -> [String; 5] {
    let Grant {
        tenant,
        operator,
        read_only,
    } = &token.grant;
    let may = format!(
        "{} {} runs",
        if *read_only { "read" } else { "change" },
        if *operator { "all" } else { "own" }
    );
    [
        token.id.clone(),
        tenant.clone(),
        may,
        token.created_at.clone(),
        token.name.clone(),
    ]
}
