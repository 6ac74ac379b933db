use std::time::Duration;

use triyoke_store::*;
use triyoke_testbed::{Certificates, FaultProxy, RedisServer, eventually, free_port};

use crate::{add, append, delete_blobs, holds, noise, put, put_blob, write};

fn settings(url: String) -> StoreSettings {
    StoreSettings {
        redis_url: Some(url.into()),
        timeout: Duration::from_secs(10),
        ..Default::default()
    }
}

async fn open(url: String) -> Store {
    Store::open(&settings(url)).await.unwrap()
}

async fn refusal(settings: &StoreSettings) -> String {
    let error = Store::open(settings).await.unwrap_err();
    assert!(matches!(error, StoreError::Settings(_)), "{error:?}");
    error.to_string()
}

#[tokio::test]
async fn a_commit_waits_out_a_crash_and_earlier_ones_survive_it() {
    let mut server = RedisServer::start().await;
    let store = open(server.url()).await;
    let blob = noise(1, 3 << 20);
    write(&store, [add("count", 1), put_blob("run", &blob)]).await;
    server.kill().await;
    assert!(!store.health().await.reachable);
    tokio::join!(write(&store, [add("count", 1)]), server.restart());
    assert_eq!(store.counter("count").await, Ok(2));
    assert!(holds(&store, "run", &blob).await);
    assert_eq!(store.health().await.durable, Some(true));
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_is_applied_once_and_reported_as_applied() {
    let server = RedisServer::start().await;
    let proxy = FaultProxy::start(&server.url()).await;
    let store = open(proxy.url()).await;
    let direct = open(server.url()).await;
    write(&store, [put("warm", "the script is loaded")]).await;
    proxy.drop_replies();
    let free = [Require::Absent {
        key: "lease".into(),
    }];
    let break_the_link = async {
        eventually("the first copy to apply", async || {
            direct.get("lease").await.unwrap()
        })
        .await;
        proxy.cut();
        proxy.heal();
    };
    let (outcome, ()) = tokio::join!(
        store.commit(&free, vec![put("lease", "x"), append("log", "x")]),
        break_the_link
    );
    assert_eq!(
        (outcome, store.log_length("log").await),
        (Ok(Committed::Yes), Ok(1))
    );
}

#[tokio::test]
async fn a_silent_link_is_replaced() {
    let server = RedisServer::start().await;
    let proxy = FaultProxy::start(&server.url()).await;
    let store = open(proxy.url()).await;
    proxy.drop_silently();
    tokio::join!(write(&store, [add("count", 1)]), async {
        assert!(!store.health().await.reachable);
        proxy.heal();
    });
    assert_eq!(store.counter("count").await, Ok(1));
}

#[tokio::test]
async fn an_outage_that_lasts_ends_in_an_error() {
    let mut server = RedisServer::start().await;
    let brief = StoreSettings {
        retry_for: Duration::from_millis(200),
        ..settings(server.url())
    };
    let store = Store::open(&brief).await.unwrap();
    server.kill().await;
    assert!(matches!(
        store.get("key").await,
        Err(StoreError::Unavailable(_))
    ));
}

#[tokio::test]
async fn a_server_that_is_busy_with_a_script_is_waited_for() {
    let server = RedisServer::start_with("busy-reply-threshold 10").await;
    let store = open(server.url()).await;
    let spin = [
        "EVAL",
        "local stop = redis.call('TIME')[1] + 3 while redis.call('TIME')[1] + 0 < stop do end",
        "0",
    ];
    tokio::join!(server.command::<()>(&spin), async {
        eventually("BUSY", async || store.health().await.problem).await;
        write(&store, [add("count", 1)]).await;
    });
    assert_eq!(store.counter("count").await, Ok(1));
}

#[tokio::test]
async fn a_server_that_may_evict_is_refused() {
    let server = RedisServer::start_with("maxmemory 64mb\nmaxmemory-policy volatile-lru").await;
    assert!(
        refusal(&settings(server.url()))
            .await
            .contains("volatile-lru; set it to noeviction")
    );
}

#[tokio::test]
async fn a_server_that_can_lose_writes_is_refused_unless_the_operator_accepts_that() {
    for persistence in ["appendonly no", "appendfsync everysec"] {
        let server = RedisServer::start_with(persistence).await;
        let error = refusal(&settings(server.url())).await;
        assert!(
            error.contains(persistence) && error.contains("store.accept_data_loss"),
            "{error}"
        );
        let accepted = StoreSettings {
            accept_data_loss: true,
            ..settings(server.url())
        };
        write(&Store::open(&accepted).await.unwrap(), [put("key", "x")]).await;
    }
}

#[tokio::test]
async fn a_server_that_hides_how_often_it_syncs_is_judged_by_its_log() {
    let hidden = "rename-command CONFIG \"\"";
    let server = RedisServer::start_with(hidden).await;
    assert_eq!(open(server.url()).await.health().await.durable, None);
    let server = RedisServer::start_with(&format!("{hidden}\nappendonly no")).await;
    assert!(
        refusal(&settings(server.url()))
            .await
            .contains("appendonly no")
    );
}

#[tokio::test]
async fn a_durable_server_that_is_still_loading_its_log_is_waited_for() {
    let mut server = RedisServer::start_with("key-load-delay 500").await;
    server
        .command::<()>(&[
            "EVAL",
            "for n = 1, 4000 do redis.call('SET', n, n) end",
            "0",
        ])
        .await;
    server.kill().await;
    let settings = settings(server.url());
    let answer = async || {
        Some(Store::open(&settings).await)
            .filter(|it| !matches!(it, Err(StoreError::Unavailable(_))))
    };
    let ((), opened) = tokio::join!(server.restart(), eventually("Redis to answer", answer));
    opened.unwrap();
}

#[tokio::test]
async fn a_full_server_refuses_whole_commits_but_still_deletes() {
    let server = RedisServer::start().await;
    let store = open(server.url()).await;
    write(&store, [put_blob("old", &noise(1, 24 << 20))]).await;
    server
        .command::<()>(&["CONFIG", "SET", "maxmemory", "16mb"])
        .await;
    assert!(store.health().await.is_nearly_full());
    let unindex = Write::Unindex {
        index: "i".into(),
        member: "m".into(),
    };
    assert_eq!(
        store
            .commit(&[], vec![unindex, add("count", 1), put("key", "x")])
            .await,
        Err(StoreError::Full)
    );
    assert_eq!(store.counter("count").await, Ok(0));

    assert_eq!(
        store
            .commit_even_if_full(&[], vec![put("why", "full")])
            .await,
        Ok(Committed::Yes)
    );
    write(&store, [add("deleted", 1), delete_blobs("old")]).await;
    eventually("memory to be freed", async || {
        (!store.health().await.is_nearly_full()).then_some(())
    })
    .await;
    assert_eq!(
        store
            .commit(&[], vec![put_blob("new", &noise(2, 24 << 20))])
            .await,
        Err(StoreError::Full)
    );
    assert_eq!(
        server
            .command::<Vec<String>>(&["KEYS", "triyoke:staged:*"])
            .await,
        [""; 0]
    );
}

#[tokio::test]
async fn a_blob_may_be_larger_than_any_value_that_the_server_accepts() {
    let server =
        RedisServer::start_with("proto-max-bulk-len 2mb\nclient-query-buffer-limit 4mb").await;
    let store = open(server.url()).await;
    let blob = noise(1, 30 << 20);
    write(&store, [put_blob("run", &blob)]).await;
    assert!(holds(&store, "run", &blob).await);
}

#[tokio::test]
async fn deleting_leaves_only_the_last_commits_expiring_marker() {
    let server = RedisServer::start().await;
    let store = open(server.url()).await;
    write(
        &store,
        [
            put_blob("run", &noise(1, 3 << 20)),
            put_blob("run", &noise(2, 9)),
            append("log", "x"),
        ],
    )
    .await;
    write(
        &store,
        [delete_blobs("run"), Write::DeleteLog { log: "log".into() }],
    )
    .await;
    let keys: Vec<String> = server.command(&["KEYS", "*"]).await;
    assert!(
        matches!(&keys[..], [key] if key.starts_with("triyoke:commit:")),
        "{keys:?}"
    );
    assert!(server.command::<i64>(&["TTL", &keys[0]]).await > 0);
}

#[tokio::test]
async fn namespaces_keep_installations_apart() {
    let server = RedisServer::start().await;
    write(
        &Store::redis(&server.url(), "one").await.unwrap(),
        [put("key", "x")],
    )
    .await;
    assert_eq!(
        Store::redis(&server.url(), "two")
            .await
            .unwrap()
            .get("key")
            .await,
        Ok(None)
    );
    assert!(
        refusal(&StoreSettings {
            namespace: "one:record".into(),
            ..settings(server.url())
        })
        .await
        .contains("namespace")
    );
}

#[tokio::test]
async fn tls_and_passwords_are_checked_and_no_error_shows_the_password() {
    let tls = Certificates::generate();
    let other = Certificates::generate();
    let port = free_port();
    let _server = RedisServer::start_with(&format!(
        "tls-port {port}\ntls-cert-file {:?}\ntls-key-file {:?}\ntls-auth-clients no\nrequirepass s3cret@",
        tls.certificate, tls.key
    ))
    .await;
    let with = |login: &str, trusted: &Certificates| StoreSettings {
        ca_file: Some(trusted.ca.clone()),
        ..settings(format!("rediss://{login}127.0.0.1:{port}"))
    };
    write(
        &Store::open(&with(":s3cret%40@", &tls)).await.unwrap(),
        [put("key", "x")],
    )
    .await;
    for (wrong, remedy) in [
        (with(":s3cret@", &tls), "password"),
        (with("", &tls), "password"),
        (with(":s3cret/x@", &tls), "percent-encoded"),
        (with(":s3cret%40@", &other), "store.ca_file"),
    ] {
        let error = refusal(&wrong).await;
        assert!(
            error.contains(remedy) && !format!("{error} {wrong:?}").contains("s3cret"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn commits_follow_a_sentinel_failover() {
    let mut primary = RedisServer::start().await;
    let replica = RedisServer::start_with(&format!("replicaof 127.0.0.1 {}", primary.port())).await;
    let shows = async |server: &RedisServer, command: &[&str], text: &str| {
        eventually(text, async || {
            format!("{:?}", server.command::<::redis::Value>(command).await)
                .contains(text)
                .then_some(())
        })
        .await;
    };
    shows(&replica, &["INFO"], "master_link_status:up").await;
    let sentinel = RedisServer::sentinel("main", &primary).await;
    let broken = FaultProxy::start(&sentinel.url()).await;
    broken.cut();
    shows(&sentinel, &["SENTINEL", "REPLICAS", "main"], "\"ok\"").await;

    let urls = format!("{}, {}", broken.url(), sentinel.url()).into();
    let sentinel_settings = Some(SentinelSettings {
        primary: "main".into(),
        urls,
    });
    let patient = StoreSettings {
        retry_for: triyoke_testbed::PATIENCE,
        ..settings(primary.url())
    };
    let store = Store::open(&StoreSettings {
        sentinel: sentinel_settings,
        ..patient
    })
    .await
    .unwrap();
    write(&store, [add("count", 1)]).await;
    shows(&replica, &["GET", "triyoke:counter:count"], "1").await;

    primary.kill().await;
    write(&store, [add("count", 1)]).await;
    assert_eq!(
        replica
            .command::<i64>(&["GET", "triyoke:counter:count"])
            .await,
        2
    );
}

#[tokio::test]
async fn a_commit_waits_while_the_server_is_a_replica() {
    let (server, other) = tokio::join!(RedisServer::start(), RedisServer::start());
    let store = open(server.url()).await;
    server
        .command::<()>(&["REPLICAOF", "127.0.0.1", &other.port().to_string()])
        .await;
    tokio::join!(write(&store, [add("count", 1)]), async {
        eventually("READONLY to be noticed", async || {
            store.health().await.problem
        })
        .await;
        server.command::<()>(&["REPLICAOF", "NO", "ONE"]).await;
    });
    assert_eq!(store.counter("count").await, Ok(1));
}
