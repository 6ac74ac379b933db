use super::visitor::visit;
use crate::site::OPERATOR;

#[tokio::test]
async fn a_link_with_the_token_in_its_fragment_logs_in() {
    visit(async |_, visitor| {
        visitor.clicks("button", "Log out").await;
        visitor.sees("makes another").await;
        visitor
            .opens(&format!("/login?next=/queues#token={OPERATOR}"))
            .await;
        visitor
            .finds("location.pathname === '/queues' && location.hash === ''")
            .await;
        visitor.sees("Log out").await;
    })
    .await;
}
