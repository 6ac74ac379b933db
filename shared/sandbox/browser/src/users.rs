//! Several people at once, each with cookies, storage, tabs and a device of their own.

use std::mem::replace;

use serde_json::json;
use triyoke_action::text::quote;

use crate::{
    action_error::ActionError,
    chromium::new_tab,
    download::Downloads,
    network::Network,
    page::Page,
    state::{State, Tab},
    viewport::Viewport,
};

const MAX_USERS: usize = 6;

/// A user who is not the one that acts now. Their pages go on running.
#[derive(Default)]
pub struct Bystander {
    pub name: String,
    pub context: String,
    pub current: String,
    pub viewport: Viewport,
    pub network: Network,
    downloads: Downloads,
}

impl State {
    /// The tabs of the user who acts now.
    pub fn own_tabs(&self) -> impl DoubleEndedIterator<Item = &Tab> {
        self.tabs.iter().filter(|tab| tab.context == self.context)
    }

    /// The browser contexts of all users.
    pub fn contexts(&self) -> Vec<String> {
        let others = self.bystanders.iter().map(|user| &user.context);
        others.chain([&self.context]).cloned().collect()
    }

    /// The device and the network of the user with this browser context.
    pub fn conditions_of(&self, context: &str) -> (&Viewport, &Network) {
        match self.bystanders.iter().find(|it| it.context == context) {
            Some(user) => (&user.viewport, &user.network),
            None => (&self.viewport, &self.network),
        }
    }

    pub fn network_of(&mut self, context: &str) -> &mut Network {
        let bystander = self.bystanders.iter_mut().find(|it| it.context == context);
        bystander.map_or(&mut self.network, |user| &mut user.network)
    }

    /// How a report names the user with this browser context.
    pub fn user_words(&self, context: &str) -> String {
        let bystander = self.bystanders.iter().find(|it| it.context == context);
        match bystander.map_or(&self.user, |user| &user.name).as_str() {
            "" => "the first user".into(),
            name => format!("user {}", quote(name, 40)),
        }
    }

    /// How a report names a tab, unless it is the current one.
    pub fn tab_words(&self, session: &str) -> Option<String> {
        if session == self.current {
            return None;
        }
        let Some(tab) = self.tabs.iter().find(|tab| tab.session == session) else {
            return Some("a closed tab".into());
        };
        let siblings = self.tabs.iter().filter(|it| it.context == tab.context);
        let index = siblings.take_while(|it| it.session != session).count();
        Some(if tab.context == self.context {
            format!("tab {index}")
        } else {
            format!("tab {index} of {}", self.user_words(&tab.context))
        })
    }

    /// A name that is given before any page has loaded names the first user.
    fn switch_to(&mut self, name: &str) -> Result<(), ActionError> {
        let name = name.to_lowercase();
        if self.user == name || self.user.is_empty() && self.loads == 0 {
            self.user = name;
            return Ok(());
        }
        let next = match self.bystanders.iter().position(|user| user.name == name) {
            Some(known) => self.bystanders.remove(known),
            None if self.bystanders.len() + 1 >= MAX_USERS => {
                return ActionError::refused(format!("there may be {MAX_USERS} users at once"));
            }
            None => Bystander {
                name,
                ..Bystander::default()
            },
        };
        self.bystanders.push(Bystander {
            name: replace(&mut self.user, next.name),
            context: replace(&mut self.context, next.context),
            current: replace(&mut self.current, next.current),
            viewport: replace(&mut self.viewport, next.viewport),
            network: replace(&mut self.network, next.network),
            downloads: replace(&mut self.downloads, next.downloads),
        });
        if self.current_tab().is_none() {
            self.fall_back_to_last_tab();
        }
        Ok(())
    }
}

impl Page {
    /// Switches to the user `name`, and returns their tab. It is blank if they are new.
    pub async fn switch_user(&self, name: &str) -> Result<Page, ActionError> {
        self.connection.state().switch_to(name)?;
        let page = Page::current(self.connection.clone());
        if page.session.is_empty() {
            return new_tab(page.connection).await;
        }
        self.connection
            .tell(&page.session, "Page.bringToFront", json!({}));
        Ok(page)
    }
}
