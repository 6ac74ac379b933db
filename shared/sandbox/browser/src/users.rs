//! Several people at once, each with cookies, storage, tabs and a device of their own.

use std::mem::replace;

use serde_json::json;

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
