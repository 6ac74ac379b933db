- - {do: click, name: Export PNG}
  - {do: expect, download: sprite.png}
  - do: expect
    js: >-
      fetch(document.getElementById('export').href)
      .then(answer => answer.blob())
      .then(file => createImageBitmap(file))
      .then(image => {
        const pen = new OffscreenCanvas(1, 1).getContext('2d');
        pen.drawImage(image, 0, 0);
        return pen.getImageData(0, 0, 1, 1).data[3] == 0;
      })
