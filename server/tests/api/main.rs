//! The server and its client, over real sockets, on SQLite and Redis.

mod access;
mod artifacts;
mod bad_requests;
mod continuing;
mod dashboard;
mod events;
mod login;
mod operations;
mod outside_clients;
mod resuming;
mod runs;
mod site;
