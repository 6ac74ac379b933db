use triyoke_store::*;
use triyoke_testbed::{RedisServer, S3Server};

use crate::{conformance, delete_blobs, holds, noise, put_blob, write};

fn settings(redis: &RedisServer, s3: &S3Server, namespace: &str, secret: &str) -> StoreSettings {
    let blobs = BlobSettings {
        bucket: S3Server::BUCKET.into(),
        endpoint: Some(s3.endpoint()),
        region: None,
        access_key_id: Some(S3Server::ACCESS_KEY_ID.into()),
        secret_access_key: Some(secret.into()),
    };
    let redis_url = Some(redis.url().into());
    StoreSettings {
        redis_url,
        namespace: namespace.into(),
        blobs: Some(blobs),
        ..Default::default()
    }
}

#[tokio::test]
async fn a_store_with_a_bucket_conforms() {
    let (redis, s3) = tokio::join!(RedisServer::start(), S3Server::start());
    let open = async |name: &str| {
        Store::open(&settings(&redis, &s3, name, S3Server::SECRET_ACCESS_KEY))
            .await
            .unwrap()
    };
    conformance::run_all(open).await;
}

#[tokio::test]
async fn with_the_right_key_new_blobs_go_to_the_bucket_and_old_ones_stay_readable() {
    let (redis, s3) = tokio::join!(RedisServer::start(), S3Server::start());
    let error = Store::open(&settings(&redis, &s3, "test", "wrong-s3cret"))
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("check store.blobs") && !error.contains("s3cret"),
        "{error}"
    );

    let old = noise(1, 100);
    let new = noise(2, 100);
    let plain = Store::redis(&redis.url(), "test").await.unwrap();
    write(&plain, [put_blob("run", &old)]).await;
    let moved = Store::open(&settings(&redis, &s3, "test", S3Server::SECRET_ACCESS_KEY))
        .await
        .unwrap();
    write(&moved, [put_blob("run", &new)]).await;
    assert!(holds(&moved, "run", &old).await && holds(&moved, "run", &new).await);
    assert!(!holds(&plain, "run", &new).await);

    write(&moved, [delete_blobs("run")]).await;
    assert_eq!(
        moved.blobs("run", &[old.hash(), new.hash()]).await,
        Ok(vec![None, None])
    );
}
