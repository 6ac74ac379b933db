//! The dashboard in Chromium and over plain HTTP. Runs are scripted: the tests claim and finish
//! their steps.

mod attaching;
mod judging;
mod live;
mod login_link;
mod looks;
mod markup;
mod pages;
mod previews;
mod script;
mod visitor;
