// The pointer on a picture: dragging zooms, hovering names a cell, and a click picks it.
"use strict";

const MIN_DRAG_PIXELS = 5;

class Picture {
  #answer = null;
  #dragStart = null;

  constructor({ onZoom, onHover, onPick }) {
    const frame = $("frame");
    frame.onpointerdown = (event) => {
      if (event.button !== 0 || !this.#answer.x) return;
      this.#dragStart = this.#locate(event);
      frame.setPointerCapture(event.pointerId);
    };
    frame.onpointermove = (event) => {
      if (!this.#answer.x) return;
      const here = this.#locate(event);
      if (this.#dragStart) this.#showBand(this.#dragStart, here);
      else onHover(here.x.inside && here.y.inside ? [here.x.index, here.y.index] : null);
    };
    frame.onpointerleave = () => onHover(null);
    frame.onpointerup = (event) => {
      if (!this.#dragStart) return;
      const [from, to] = [this.#dragStart, this.#locate(event)];
      this.#dragStart = null;
      $("band").hidden = true;
      if (Math.abs(from.x.pixel - to.x.pixel) < MIN_DRAG_PIXELS) {
        if (to.x.inside && to.y.inside) onPick(to.x.index, to.y.index);
        return;
      }
      const span = (a, b) => [Math.min(a.index, b.index), Math.max(a.index, b.index) + 1];
      onZoom(span(from.x, to.x), span(from.y, to.y));
    };
  }

  async show(answer) {
    Object.assign($("picture"), { src: answer.image, alt: answer.text });
    this.#answer = answer;
    await $("picture").decode();
  }

  #locate(event) {
    const box = $("picture").getBoundingClientRect();
    const along = (pixel, length, { from, to, limits: [low, high] }) => {
      const share = (pixel / length - from) / (to - from);
      const clamped = Math.min(Math.max(share, 0), 1);
      return {
        inside: share === clamped,
        pixel: (from + clamped * (to - from)) * length,
        index: Math.max(
          Math.min(Math.round(low + clamped * (high - low)), Math.floor(Math.max(low, high))),
          Math.ceil(Math.min(low, high)),
        ),
      };
    };
    return {
      x: along(event.clientX - box.left, box.width, this.#answer.x),
      y: along(event.clientY - box.top, box.height, this.#answer.y),
    };
  }

  #showBand(from, to) {
    Object.assign($("band").style, {
      left: `${Math.min(from.x.pixel, to.x.pixel)}px`,
      top: `${Math.min(from.y.pixel, to.y.pixel)}px`,
      width: `${Math.abs(from.x.pixel - to.x.pixel)}px`,
      height: `${Math.abs(from.y.pixel - to.y.pixel)}px`,
    });
    $("band").hidden = false;
  }
}
