mod anthropic;
mod failures;
mod forward;
mod history;
mod images;
mod openai;
mod settings;
mod support;
