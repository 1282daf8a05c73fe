// A reader's guesses. docs/your-work.md gives the stored format.
const FORMAT = 1;

export const isReadable = (stored) => stored?.format === FORMAT && stored.answers?.constructor === Object;

export class GuessRecord {
  // `read` and `write` reach the storage, and may throw. `onChange` follows each change.
  constructor(read, write, onChange) {
    Object.assign(this, { read, write, onChange });
  }

  stored() {
    try {
      return this.read();
    } catch {}
  }

  get current() {
    const record = this.unsaved ?? this.stored();
    return isReadable(record) ? record : { format: FORMAT, uncovered: false, answers: {} };
  }

  // If the storage refuses, or a newer version wrote it, the guesses last until the page closes.
  change(changes) {
    this.unsaved = { ...this.current, ...changes };
    try {
      if (!(this.stored()?.format > FORMAT)) {
        this.write(this.unsaved);
        this.unsaved = undefined;
      }
    } catch {}
    this.onChange();
  }

  answer(key, answer) {
    const { [key]: _, ...others } = this.current.answers;
    this.change({ answers: answer ? { ...others, [key]: answer } : others });
  }
}
