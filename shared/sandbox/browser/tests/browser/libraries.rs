//! Real libraries: Tiptap, and React with Radix and CodeMirror. What their wheels do not show is
//! shaped by hand, as shadcn's forms, dnd-kit and Recharts shape it.

use serde_json::{Value, json};

use crate::support::{click, sees, shows, with_app};

fn absent(text: &str) -> Value {
    json!({"do": "expect", "text": text, "absent": true})
}

#[tokio::test]
async fn tiptap_takes_text_exactly_and_every_field_hears_a_key_go_up() {
    with_app(async |app| {
        app.unpack("django_prose_editor", "static/django_prose_editor")
            .await;
        app.open(include_str!("pages/tiptap.html")).await;
        app.does(json!({"do": "expect", "role": "textbox", "count": 2, "ms": 20_000}))
            .await;
        for (text, html) in [
            (
                "First line\nSecond line",
                "<p>First line</p><p>Second line</p>",
            ),
            (
                "One\n\nTwo\nThree!",
                "<p>One</p><p></p><p>Two</p><p>Three!</p>",
            ),
            ("Only café", "<p>Only café</p>"),
        ] {
            let typing = json!({"do": "type", "role": "textbox", "nth": 0, "text": text});
            let report = app
                .does(json!([typing, {"do": "eval", "js": "saved.value"}]))
                .await;
            shows(&report, &[&format!("Eval: {}", json!(html))]);
        }
        app.does(sees("Heard Only café")).await;
        for text in ["tea", "café"] {
            let typing = json!({"do": "type", "name": "Filter", "text": text});
            app.does(json!([typing, sees(&format!("Heard {text}"))]))
                .await;
        }
    })
    .await;
}

#[tokio::test]
async fn radix_controls_and_codemirror_are_read_and_worked() {
    with_app(async |app| {
        app.unpack("marimo", "_static").await;
        app.sandbox.write_file("library/widgets.js", include_str!("pages/marimo.js")).await.unwrap();
        app.shell(r#"sed -i "s|'{{ mount_config }}'|mountConfig|; s|<body>|&<script src=widgets.js></script>|" library/index.html"#).await;
        let ready = json!({"do": "expect", "role": "textbox", "value": "x", "ms": 30_000});
        let page = app.does(json!([{"do": "goto", "url": "/library/"}, {"do": "wait"}, ready])).await;
        shows(&page, &[r#"checkbox "Accept terms""#, r#"button (no name, "icon:ellipsis")"#]);
        app.does(json!([
            {"do": "check", "role": "checkbox", "name": "Accept terms"},
            {"do": "expect", "role": "checkbox", "checked": true, "count": 1},
            {"do": "check", "text": "Accept terms", "checked": false},
            {"do": "check", "role": "switch", "name": "Alerts"},
            {"do": "check", "role": "radio", "name": "Weekly"},
            {"do": "press", "role": "slider", "name": "Level", "key": "ArrowRight", "times": 3},
            {"do": "expect", "role": "slider", "value": "3"},
            click("Select..."), {"do": "click", "role": "option", "name": "High"},
            {"do": "expect", "role": "button", "name": "High"},
            {"do": "click", "role": "tab", "name": "Two"}, sees("Second pane"), absent("First pane"),
            absent("Folded text"), click("More"), sees("Folded text"),
            {"do": "type", "role": "textbox", "text": "a = 1\nb = 2"},
            {"do": "expect", "role": "textbox", "value": "a = 1\nb = 2"},
            click("icon:ellipsis"), {"do": "expect", "role": "menuitem"},
        ]))
        .await;
    })
    .await;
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
            "<button role=checkbox aria-checked=false></button>
             <input type=checkbox aria-hidden=true tabindex=-1 style='position:absolute;opacity:0;pointer-events:none'>
             <label for=p>Priority</label><button id=p role=combobox><span>High</span></button>
             <div role=button aria-roledescription=draggable aria-disabled=true>Task <button>Edit</button></div>",
        )
        .await;
        app.does(json!([
            {"do": "expect", "role": "checkbox", "count": 1},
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
        app.does(json!([{"do": "click", "text": "Weekly"}, ticked, click(&format!("{long}…")), click("and later")]))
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
