//! Pages that are shaped as React's usual libraries shape them: Radix, shadcn, dnd-kit and
//! Recharts.

use serde_json::{Value, json};

use crate::support::{click, shows, with_app};

fn absent(text: &str) -> Value {
    json!({"do": "expect", "text": text, "absent": true})
}

#[tokio::test]
async fn text_that_nobody_sees_and_parts_of_numbers_are_not_found() {
    with_app(async |app| {
        app.open(
            "<svg><text y=20>1</text><text y=40>2</text></svg><p>$10.50, or <b>7</b>%</p>
             <span style='position:absolute;top:-20000px'>Measured</span>
             <div role=status style='position:fixed;width:1px;height:1px;overflow:hidden'>Dropped</div>
             <nav style='position:fixed;left:-256px;width:256px'>Settings</nav>",
        )
        .await;
        app.does(json!(["12", "$10", "50", "Measured", "Dropped", "Settings"].map(absent))).await;
        app.does(json!(
            ["$10.50", "7%", "2"].map(|text| json!({"do": "expect", "text": text}))
        ))
        .await;
        app.does(json!({"do": "expect", "role": "status", "text": "Dropped"})).await;

        let crashed = "<div id=root></div><script>root.__reactContainer$x = {}; root.onclick = () => {}</script>";
        shows(&app.open(crashed).await, &["shows nothing"]);
    })
    .await;
}

#[tokio::test]
async fn buttons_that_stand_for_form_controls_have_their_labels_and_no_twins() {
    with_app(async |app| {
        app.open(
            "<button id=t role=checkbox aria-checked=false onclick='this.ariaChecked = this.ariaChecked != `true`'></button>
             <input type=checkbox aria-hidden=true tabindex=-1 style='position:absolute;opacity:0;pointer-events:none'>
             <label for=t>Accept terms</label>
             <label for=p>Priority</label><button id=p role=combobox><span>High</span></button>
             <div role=button aria-roledescription=draggable aria-disabled=true>Task <button>Edit</button></div>",
        )
        .await;
        app.does(json!([
            {"do": "check", "role": "checkbox", "name": "Accept terms"},
            {"do": "expect", "role": "checkbox", "count": 1},
            {"do": "check", "text": "Accept terms", "checked": false},
            {"do": "expect", "role": "combobox", "name": "Priority", "value": "High"},
            click("Edit"),
        ]))
        .await;
    })
    .await;
}

#[tokio::test]
async fn words_under_their_own_input_can_be_clicked_and_a_cut_name_says_so() {
    with_app(async |app| {
        let long = "Run far ".repeat(12) + "now";
        let page = app
            .open(&format!(
                "<label style='position:relative'><span style='cursor:pointer'>Weekly</span>
                   <input type=radio style='position:absolute;inset:0;width:100%;height:100%;margin:0;opacity:0'></label>
                 <button aria-label='{long} and later'></button>"
            ))
            .await;
        assert!(!page.contains("clickable") && page.contains(&format!("{long}…")), "{page}");
        let ticked = json!({"do": "expect", "role": "radio", "checked": true});
        app.does(json!([{"do": "click", "text": "Weekly"}, ticked, click(&format!("{long}…"))]))
            .await;
    })
    .await;
}

#[tokio::test]
async fn a_page_that_a_layer_has_frozen_is_shown_and_takes_no_click() {
    with_app(async |app| {
        let page = app
            .open(
                "<body style='pointer-events:none'>
                 <div aria-hidden=true data-aria-hidden=true><button><span>Rename</span></button><button>Delete</button></div>
                 <div role=alertdialog style='position:fixed;top:40%;pointer-events:auto'>
                   <button onclick='this.append(`d`)'>Delete</button>
                 </div>",
            )
            .await;
        shows(&page, &["Rename"]);
        shows(&app.does(click("Delete")).await, &["Deleted"]);
        shows(&app.fails(json!({"do": "click", "text": "Rename"})).await, &["cover"]);
    })
    .await;
}

#[tokio::test]
async fn a_drag_waits_to_be_taken_up_and_a_picture_for_a_chart_to_be_drawn() {
    with_app(async |app| {
        app.open(
            "<p id=card>Card</p><p style='margin-top:200px'>Target</p><script>let timer, held;
             card.onpointerdown = () => timer = setTimeout(() => held = true, 250);
             onpointermove = () => held || clearTimeout(timer); onpointerup = () => held && card.append(' moved')</script>",
        )
        .await;
        shows(
            &app.does(json!({"do": "drag", "from": {"text": "Card"}, "to": {"text": "Target"}}))
                .await,
            &["Card moved"],
        );

        app.open(
            "<svg><circle id=pie /></svg><button onclick='grow(performance.now())'>Draw</button><script>
             function grow(since) {
               pie.setAttribute('r', Math.min((performance.now() - since) / 10, 90));
               if (pie.getAttribute('r') < 90) requestAnimationFrame(() => grow(since));
             }</script>",
        )
        .await;
        let drawn = json!([
            click("Draw"),
            {"do": "screenshot"},
            {"do": "eval", "js": "pie.r.baseVal.value"},
        ]);
        shows(&app.does(drawn).await, &["Eval: 90"]);
    })
    .await;
}
