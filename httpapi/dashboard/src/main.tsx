import "./shell/theme.css";
import { createTheme, MantineProvider } from "@mantine/core";
import { QueryClientProvider } from "@tanstack/react-query";
import { setNonce } from "get-nonce";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { queries } from "./api/queries";
import { session, startSession } from "./api/session";
import { Shell } from "./shell/Shell";
import { SetUp, SignIn } from "./shell/SignIn";
import { base } from "./ui/Link";

// The component library and its scroll lock add style elements, which the content security policy admits by this nonce.
const nonce = document.querySelector<HTMLMetaElement>("meta[name=style-nonce]")!.content;
setNonce(nonce);

const theme = createTheme({
  primaryColor: "indigo",
  primaryShade: { light: 8, dark: 8 },
  defaultRadius: "md",
  fontFamily: "Inter, system-ui, sans-serif",
  respectReducedMotion: true,
  colors: { dark: ["#e6e9f0", "#c3c9d6", "#9aa3b5", "#7c869b", "#333a4a", "#272d3a", "#1e232e", "#161a23", "#11141b", "#0b0d12"] },
});

function App() {
  const { me, options, error } = session.use();
  if (!options && !error) return null;
  if (location.pathname === "/setup") return <SetUp />;
  return me ? (
    <Router base={base}>
      <Shell />
    </Router>
  ) : (
    <SignIn />
  );
}

if (location.pathname === "/") history.replaceState(null, "", "/app/");
void startSession();

createRoot(document.getElementById("root")!).render(
  <MantineProvider theme={theme} defaultColorScheme="auto" getStyleNonce={() => nonce} withCssVariables withGlobalClasses={false}>
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>
  </MantineProvider>,
);
