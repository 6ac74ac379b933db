//! Pictures of the page: for a model's screenshot, for an assertion, and for a `look`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use triyoke_action::MAX_SIDE;

use crate::{
    Screenshot,
    action_error::ActionError,
    json::string,
    page::{Page, tolerate},
    state::Frame,
};

const MAX_SLICES: u64 = 3;
const MAX_PICTURE_BYTES: usize = 1 << 20;

impl Page {
    /// The viewport with all that moves held still, so that the same page gives the same bytes.
    pub async fn look(&self) -> Result<Screenshot, ActionError> {
        self.in_every_frame("rest").await?;
        self.capture_arranged(self.in_every_frame("freeze")).await
    }

    /// The viewport, scrolled for the moment to what the last `expect` found in `subject`.
    pub async fn picture(&self, subject: Option<&Frame>) -> Result<Screenshot, ActionError> {
        let arrange = async {
            if let Some(frame) = subject {
                self.in_every_frame("hold").await?;
                self.run::<()>(frame, "showSubject", json!([])).await?;
            }
            self.run(&self.main_frame()?, "notePictured", json!([]))
                .await
        };
        self.capture_arranged(arrange).await
    }

    /// Whether the last picture shows the page as it is, with what the last `expect` found.
    pub async fn is_pictured(&self, subject: Option<&Frame>) -> Result<bool, ActionError> {
        if subject.is_some_and(|frame| frame.parent.is_some()) {
            return Ok(false);
        }
        self.run(
            &self.main_frame()?,
            "isPictured",
            json!([subject.is_some()]),
        )
        .await
    }

    /// Puts the page back whatever goes wrong, as it hears no pointer until then.
    async fn capture_arranged(
        &self,
        arrange: impl Future<Output = Result<(), ActionError>>,
    ) -> Result<Screenshot, ActionError> {
        let picture = match tolerate(arrange.await) {
            Ok(_) => self.capture(json!({})).await,
            Err(error) => Err(error),
        };
        self.in_every_frame("release").await?;
        picture
    }

    /// Lets entrance animations end, and returns the page's height if it can be read.
    pub async fn pose(&self) -> Result<Option<u64>, ActionError> {
        tolerate(self.run(&self.main_frame()?, "pose", json!([])).await)
    }

    /// The pictures, and a line on how their pixels relate to the page's. A full page comes in
    /// slices, since one picture would have to be scaled until its text could not be read.
    pub async fn screenshot(
        &self,
        full_height: Option<u64>,
    ) -> Result<(Vec<Screenshot>, String), ActionError> {
        let viewport = self.connection.state().viewport.clone();
        let Some(page_height) = full_height.filter(|height| *height > viewport.height) else {
            return Ok((
                vec![self.capture(json!({})).await?],
                format!("{}x{}", viewport.width, viewport.height),
            ));
        };
        let height = page_height.min(MAX_SLICES * MAX_SIDE);
        let slices = self.slices(viewport.width, height).await;
        self.in_every_frame("release").await?;
        let slices = slices?;
        let part = if height < page_height {
            format!("the top {height} of")
        } else {
            "all".to_owned()
        };
        let cut = if slices.len() > 1 {
            format!(", in slices of {MAX_SIDE}")
        } else {
            String::new()
        };
        Ok((slices, format!("{part} {page_height} px{cut}; not for x,y")))
    }

    /// Leaves the page scrolled to its top.
    async fn slices(&self, width: u64, height: u64) -> Result<Vec<Screenshot>, ActionError> {
        tolerate(
            self.run::<()>(&self.main_frame()?, "rewind", json!([]))
                .await,
        )?;
        let mut slices = Vec::new();
        for top in (0..height).step_by(MAX_SIDE as usize) {
            let clip = json!({
                "x": 0,
                "y": top,
                "width": width,
                "height": MAX_SIDE.min(height - top),
                "scale": 1,
            });
            let params = json!({"clip": clip, "captureBeyondViewport": true});
            slices.push(self.capture(params).await?);
        }
        Ok(slices)
    }

    async fn capture(&self, mut params: Value) -> Result<Screenshot, ActionError> {
        params["format"] = "jpeg".into();
        params["optimizeForSpeed"] = true.into();
        for quality in [70, 30, 5] {
            params["quality"] = quality.into();
            let reply = self.call("Page.captureScreenshot", params.clone()).await?;
            let bytes = BASE64_STANDARD.decode(string(&reply["data"]));
            let bytes = bytes.map_err(|error| ActionError::Protocol(error.to_string()))?;
            if bytes.len() <= MAX_PICTURE_BYTES {
                return Ok(Screenshot {
                    media_type: "image/jpeg",
                    bytes,
                });
            }
        }
        ActionError::refused("the picture is over 1 MiB; use a smaller viewport")
    }
}
