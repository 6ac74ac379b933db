use image::ImageFormat;
use triyoke_model::*;
use triyoke_replay::Answer;

use crate::support::*;

fn size(image: &Image) -> (u32, u32) {
    let pixels = image::load_from_memory(&image.bytes().unwrap()).unwrap();
    (pixels.width(), pixels.height())
}

#[test]
fn an_image_that_fits_is_encoded_again_only_if_some_servers_cannot_read_its_format() {
    for format in [ImageFormat::Png, ImageFormat::Jpeg] {
        let file = picture(40, 30, format);
        assert_eq!(
            Image::fit(&file).unwrap(),
            Image::new(format.to_mime_type(), &file)
        );
    }
    for format in [ImageFormat::Gif, ImageFormat::WebP] {
        let image = Image::fit(&picture(40, 30, format)).unwrap();
        assert_eq!(
            (image.media_type.as_str(), size(&image)),
            ("image/png", (40, 30))
        );
    }
}

#[test]
fn both_sides_are_scaled_and_neither_vanishes() {
    assert_eq!(
        size(&Image::fit(&picture(60, 12_000, ImageFormat::Png)).unwrap()),
        (10, 2000)
    );
    assert_eq!(
        size(&Image::fit(&picture(9000, 1, ImageFormat::Jpeg)).unwrap()),
        (2000, 1)
    );
}

#[test]
fn a_heavy_file_is_made_lighter() {
    let mut file = picture(50, 40, ImageFormat::Png);
    file.resize(Image::MAX_BYTES + 1, 0);
    let image = Image::fit(&file).unwrap();
    assert!(image.data.len() < Image::MAX_BYTES);
    assert_eq!(size(&image), (50, 40));
}

#[test]
fn what_is_not_a_sound_image_is_refused_with_the_reason() {
    let png = picture(300, 300, ImageFormat::Png);
    let mut vast = picture(1, 1, ImageFormat::Gif);
    vast[6..10].fill(0xff);
    assert!(matches!(Image::fit(b"<svg/>"), Err(ImageError::Format)));
    assert!(matches!(
        Image::fit(&png[..png.len() / 2]),
        Err(ImageError::Damaged(_))
    ));
    assert!(matches!(Image::fit(&vast), Err(ImageError::TooManyPixels)));
    assert!(matches!(
        Image::fit(&vec![0; 33 << 20]),
        Err(ImageError::TooManyBytes(_))
    ));
}

#[tokio::test]
async fn a_tall_image_among_many_overflows_unless_it_was_fitted() {
    let (_server, model) = scripted(|_| Answer::text("ok")).await;
    let tall = picture(128, 3000, ImageFormat::Png);
    for (first, expected) in [
        (
            Image::new("image/png", &tall),
            Some(CallErrorKind::Overflow),
        ),
        (Image::fit(&tall).unwrap(), None),
    ] {
        let mut history = blank_history();
        history.push(Message::User {
            results: vec![],
            parts: [vec![Part::Image(first)], vec![screenshot(8, 8); 20]].concat(),
        });
        assert_eq!(
            model
                .reply(&history, ask())
                .await
                .err()
                .map(|failure| failure.kind),
            expected
        );
    }
}
