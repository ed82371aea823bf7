import { useSyncExternalStore } from "react";

/** A value that code outside React sets, and components follow. */
export function store<T>(value: T) {
  const listeners = new Set<() => void>();
  const subscribe = (listener: () => void) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  };
  const get = () => value;
  return {
    get,
    set(next: T) {
      value = next;
      listeners.forEach((listener) => listener());
    },
    use: function useStore() {
      return useSyncExternalStore(subscribe, get);
    },
  };
}
