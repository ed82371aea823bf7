import { proof } from "./client";
import { checkSession } from "./session";

const longestPause = 10_000;

/** Keeps a socket open until the function that it returns is called. */
export function keepOpen<Message>(path: string, query: Record<string, string>, onMessage: (message: Message) => void, onLost: () => void) {
  let socket: WebSocket | undefined;
  let timer: number | undefined;
  let pause = 500;

  function open() {
    const params = new URLSearchParams(proof.bearer ? { ...query, token: proof.bearer } : query);
    socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${path}?${params}`);
    socket.onmessage = ({ data }) => {
      pause = 500;
      onMessage(JSON.parse(data));
    };
    socket.onclose = lose;
  }
  function close() {
    clearTimeout(timer);
    if (socket) socket.onclose = socket.onmessage = null;
    socket?.close();
  }
  function lose() {
    close();
    onLost();
    // A browser is not told why a handshake was refused. If the session has ended, this finds out.
    checkSession().catch(() => {});
    timer = window.setTimeout(open, pause * (1 + Math.random() / 2));
    pause = Math.min(pause * 2, longestPause);
  }

  open();
  addEventListener("offline", lose);
  return () => {
    removeEventListener("offline", lose);
    close();
  };
}
