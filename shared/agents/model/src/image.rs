//! Images that every provider accepts, however many a request holds.

use std::{fmt, io::Cursor, sync::Arc};

use base64::prelude::*;
use image::{DynamicImage, ImageFormat, ImageReader, Limits, codecs::jpeg::JpegEncoder};
use serde::{Deserialize, Serialize};

const MAX_SOURCE_BYTES: usize = 32 << 20;
const MAX_DECODED_BYTES: u64 = 256 << 20;
const JPEG_QUALITY: u8 = 85;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    /// Base64. Requests share these bytes instead of copying them.
    pub data: Arc<str>,
}

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("the image has {0} bytes, over the limit of 32 MiB; save a smaller one")]
    TooManyBytes(usize),
    #[error("the image needs over 256 MiB once decoded; save one with fewer pixels")]
    TooManyPixels,
    #[error("this is not a PNG, JPEG, GIF or WebP image; convert it to one of those")]
    Format,
    #[error("the image is damaged: {0}")]
    Damaged(image::ImageError),
}

impl Image {
    /// The longest side, in pixels, after [`Image::fit`].
    pub const MAX_SIDE: u32 = 2000;
    /// The largest size before base64, after [`Image::fit`].
    pub const MAX_BYTES: usize = 2 << 20;

    /// Checks an image file and scales it down if it must. This decodes it, so call it off the
    /// async threads.
    ///
    /// A damaged image would make the provider refuse every later turn, so the header alone is not
    /// trusted.
    pub fn fit(bytes: &[u8]) -> Result<Self, ImageError> {
        if bytes.len() > MAX_SOURCE_BYTES {
            return Err(ImageError::TooManyBytes(bytes.len()));
        }
        let format = image::guess_format(bytes)
            .ok()
            .filter(ImageFormat::reading_enabled)
            .ok_or(ImageError::Format)?;
        let mut limits = Limits::default();
        limits.max_alloc = Some(MAX_DECODED_BYTES);
        let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
        reader.limits(limits);
        let pixels = reader.decode()?;
        let side = pixels.width().max(pixels.height());
        let is_universal = matches!(format, ImageFormat::Png | ImageFormat::Jpeg);
        if is_universal && side <= Self::MAX_SIDE && bytes.len() <= Self::MAX_BYTES {
            return Ok(Self::encoded(format, bytes));
        }
        Self::shrunk(&pixels, side.min(Self::MAX_SIDE), format)
    }

    /// Wraps a file that is known to be sound and within the limits, such as a screenshot of a
    /// chosen size.
    pub fn new(media_type: impl Into<String>, bytes: &[u8]) -> Self {
        Self {
            media_type: media_type.into(),
            data: BASE64_STANDARD.encode(bytes).into(),
        }
    }

    /// The image file; `None` if `data` is not base64.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(&*self.data).ok()
    }

    fn encoded(format: ImageFormat, bytes: &[u8]) -> Self {
        Self::new(format.to_mime_type(), bytes)
    }

    /// Drawings stay lossless while they fit, because their small text matters.
    fn shrunk(pixels: &DynamicImage, side: u32, source: ImageFormat) -> Result<Self, ImageError> {
        let scaled = pixels.thumbnail(side, side);
        let mut file = Vec::new();
        if source != ImageFormat::Jpeg {
            scaled.write_to(Cursor::new(&mut file), ImageFormat::Png)?;
            if file.len() <= Self::MAX_BYTES {
                return Ok(Self::encoded(ImageFormat::Png, &file));
            }
            file.clear();
        }
        scaled
            .to_rgb8()
            .write_with_encoder(JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY))?;
        if file.len() <= Self::MAX_BYTES {
            return Ok(Self::encoded(ImageFormat::Jpeg, &file));
        }
        Self::shrunk(&scaled, side * 2 / 3, ImageFormat::Jpeg)
    }
}

impl From<image::ImageError> for ImageError {
    fn from(error: image::ImageError) -> Self {
        match error {
            image::ImageError::Limits(_) => Self::TooManyPixels,
            other => Self::Damaged(other),
        }
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Image({}, {} base64 bytes)",
            self.media_type,
            self.data.len()
        )
    }
}
