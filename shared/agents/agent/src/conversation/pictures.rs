//! The pictures among a job's attachments, in the form in which a model is shown them.

use bytes::Bytes;
use triyoke_domain::job::is_picture;
use triyoke_model::Image;
use triyoke_runs::Batch;
use triyoke_step::{Result, StepContext};
use triyoke_transcript::{AttachedPicture, StoredImage};

/// Every turn pays for each picture, and a history must keep room for screenshots.
const MAX_PICTURES: usize = 5;

/// The first few that are sound. A notice names each of the others. One that had to be scaled down
/// or converted becomes a blob of its own.
pub(super) async fn attached(step: &StepContext) -> Result<Vec<AttachedPicture>> {
    let mut pictures = Vec::new();
    let mut batch = Batch::default();
    let files = step.job_record().attachments.iter();
    for file in files.filter(|file| is_picture(&file.name)) {
        let original = step.blob(&file.blob).await?;
        let fitted = match pictures.len() {
            MAX_PICTURES => Err(format!("only the first {MAX_PICTURES} pictures are")),
            _ => fit(original.clone()).await,
        };
        let (media_type, bytes) = match fitted {
            Ok(fitted) => fitted,
            Err(why) => {
                let name = &file.name;
                batch.event(step.notice(&format!("{name} is not shown to the model: {why}")));
                continue;
            }
        };
        let blob = if bytes == original {
            file.blob.clone()
        } else {
            batch.blob(bytes)
        };
        pictures.push(AttachedPicture {
            caption: format!("The attachment {}:", file.name),
            image: StoredImage { media_type, blob },
        });
    }
    step.flush(&mut batch).await?;
    Ok(pictures)
}

/// The media type and bytes of a file that every provider accepts, or what is wrong with it.
pub(crate) async fn fit(file: Bytes) -> Result<(String, Bytes), String> {
    let damaged = || "the image is damaged".to_owned();
    let fitted = tokio::task::spawn_blocking(move || Image::fit(&file)).await;
    let image = fitted
        .map_err(|_| damaged())?
        .map_err(|error| error.to_string())?;
    let bytes = image.bytes().ok_or_else(damaged)?;
    Ok((image.media_type, bytes.into()))
}
