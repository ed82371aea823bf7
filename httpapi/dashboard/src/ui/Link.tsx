import type { ComponentProps, MouseEvent } from "react";
import { navigate } from "wouter/use-browser-location";

/** Where the views' URLs begin. */
export const base = "/app";

/** A link to a view. The router's own follows the location, so a click would first draw every link of a table again. */
export function Link({ href, onClick, children, ...props }: ComponentProps<"a"> & { href: string }) {
  function follow(event: MouseEvent<HTMLAnchorElement>) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.shiftKey) return;
    event.preventDefault();
    onClick?.(event);
    navigate(base + href);
  }
  return (
    <a {...props} href={base + href} onClick={follow}>
      {children}
    </a>
  );
}
