// All that the Rust side can call. It comes last, as it names what the other files define.

const FRAME_OPERATIONS = {
  examine,
  freeze,
  hold,
  isColour,
  isPictured,
  lift,
  nameless,
  notePictured,
  operate,
  order,
  outline,
  overflow,
  pose,
  release,
  rest,
  rewind,
  settle,
  showSubject,
  valueOnPage,
  count(target, givesInput) {
    const { exact, elements } = matches(target, givesInput ? inReach() : anyElement);
    return [exact, elements.length];
  },
  lastToggle: () => (toggle?.isConnected ? isChecked(toggle) : null),
  focused() {
    const element = focusedElement();
    return element && element !== document.body ? describe(element) : null;
  },
  pickOnlyFileInput() {
    const inputs = document.querySelectorAll('input[type=file]');
    pickedInput = inputs.length === 1 ? inputs[0] : null;
    return !!pickedInput;
  },
};

// A cut can split a surrogate pair, which is not text to the reader on the other side.
const wellFormed = (_, part) => (typeof part === 'string' ? part.toWellFormed() : part);

Object.defineProperty(window, '__triyoke', {
  value: Object.freeze({
    async run(operation, args) {
      labelIndex = null;
      return stringify((await FRAME_OPERATIONS[operation](...args)) ?? null, wellFormed);
    },
    adopt: (frame, id) => void frameIds.set(frame, id),
    fileInput: () => pickedInput,
    read,
    result,
    resultNow,
    seed,
  }),
});
