import { ActionIcon, Alert, Burger, Button, Drawer, Menu, useComputedColorScheme, useMantineColorScheme } from "@mantine/core";
import { CircleUser, Moon, Sun, WifiOff } from "lucide-react";
import { Component, Fragment, memo, Suspense, useDeferredValue, useEffect, useRef, useState, type ReactNode } from "react";
import { Route, Switch, useLocation } from "wouter";
import { connection, startLive } from "../api/live";
import { signOut, useCaller } from "../api/session";
import { close, Dialogs, run } from "../ui/dialogs";
import { Link } from "../ui/Link";
import { Empty, Failure, Page, Panel, Tag, Waiting } from "../ui/parts";
import { preloadViews, views, type ViewProps } from "./routes";
import { Search } from "./Search";
import { Brand } from "./SignIn";

/** Views that the menu reaches through another. */
const reachedThrough: Record<string, string> = { rights: "people", blocks: "people", groups: "doors", rollouts: "firmware", imports: "data" };

function Navigation({ onNavigate }: { onNavigate?: () => void }) {
  const caller = useCaller();
  const first = useLocation()[0].split("/")[1] ?? "";
  const here = `/${reachedThrough[first] ?? first}`;
  const entries = views.flatMap(({ path, menu, allowed }) =>
    menu && allowed(caller) ? [{ path, section: menu[0], label: menu[1], Icon: menu[2] }] : [],
  );
  return (
    <nav className="menu" aria-label="Main">
      {entries.map(({ path, section, label, Icon }, i) => (
        <Fragment key={path}>
          {section && section !== entries[i - 1]?.section && <span className="section">{section}</span>}
          <Link href={path} aria-current={path === here ? "page" : undefined} onClick={onNavigate}>
            <Icon size={17} />
            {label}
          </Link>
        </Fragment>
      ))}
    </nav>
  );
}

function AccountMenu() {
  const { me } = useCaller();
  return (
    <Menu position="bottom-end" shadow="md" withInitialFocusPlaceholder={false}>
      <Menu.Target>
        <ActionIcon variant="subtle" color="gray" size="lg" aria-label="Your account">
          <CircleUser size={20} />
        </ActionIcon>
      </Menu.Target>
      <Menu.Dropdown>
        <Menu.Label>
          {me?.name} · {me?.role}
        </Menu.Label>
        {me?.kind === "account" && (
          <Menu.Item component={Link} href="/profile">
            Password and tokens
          </Menu.Item>
        )}
        <Menu.Item component="a" href="/docs" target="_blank">
          API reference
        </Menu.Item>
        <Menu.Item onClick={() => run("Sign out", signOut)}>Sign out</Menu.Item>
      </Menu.Dropdown>
    </Menu>
  );
}

function SchemeSwitch() {
  const { setColorScheme } = useMantineColorScheme({ keepTransitions: true });
  const other = useComputedColorScheme() === "dark" ? "light" : "dark";
  return (
    <ActionIcon variant="subtle" color="gray" size="lg" aria-label={`Use the ${other} theme`} onClick={() => setColorScheme(other)}>
      {other === "dark" ? <Moon size={19} /> : <Sun size={19} />}
    </ActionIcon>
  );
}

function ConnectionTag() {
  const { state } = connection.use();
  const [tone, label] = (
    { connecting: ["plain", "Connecting"], live: ["good", "Live"], lost: ["bad", "Offline"], filling: ["warn", "Catching up"] } as const
  )[state];
  return (
    <output aria-label="Connection">
      <Tag tone={tone}>{label}</Tag>
    </output>
  );
}

const ConnectionLost = () =>
  connection.use().state === "lost" && (
    <Alert color="yellow" icon={<WifiOff size={18} />} mb="md">
      The connection to wardn is lost, so what you see may be out of date. It is being tried again, and what happens meanwhile will be filled in.
    </Alert>
  );

/** Keeps a view that fails, or that an upgrade has taken away, from blanking the page. */
class Guard extends Component<{ children: ReactNode }, { error?: unknown }> {
  state: { error?: unknown } = {};
  static getDerivedStateFromError = (error: unknown) => ({ error });
  render() {
    if (!this.state.error) return this.props.children;
    return (
      <Page title="This view failed" actions={<Button onClick={() => location.reload()}>Reload</Button>}>
        <Failure error={this.state.error} />
      </Page>
    );
  }
}

const Views = memo(function Views({ path }: { path: string }) {
  const caller = useCaller();
  return (
    <Suspense fallback={<Waiting />}>
      <Guard key={path}>
        <Switch location={path}>
          {views
            .filter(({ allowed }) => allowed(caller))
            .map(({ path, view: View }) => (
              <Route key={path} path={path}>
                {(params) => <View {...(params as ViewProps)} />}
              </Route>
            ))}
          <Route>
            <Page title="Nothing here">
              <Panel>
                <Empty title={caller.may("read") ? "There is no such page, or it is not for your account" : "Your account reads no tenant yet"}>
                  An administrator decides what your account reaches.
                </Empty>
              </Panel>
            </Page>
          </Route>
        </Switch>
      </Guard>
    </Suspense>
  );
});

export function Shell() {
  const reads = useCaller().may("read");
  const [menuOpen, setMenuOpen] = useState(false);
  const [path] = useLocation();
  // A click is answered first, by the menu, and the view is drawn after it.
  const drawn = useDeferredValue(path);
  const main = useRef<HTMLElement>(null);
  useEffect(() => (reads ? startLive() : undefined), [reads]);
  useEffect(() => void setTimeout(preloadViews, 1000), []);
  useEffect(
    () => () => {
      close();
      scrollTo(0, 0);
      main.current?.focus({ preventScroll: true });
    },
    [path],
  );
  return (
    <div className="shell">
      <a className="skip" href="#main">
        Skip to the content
      </a>
      <aside>
        <Brand />
        <Navigation />
      </aside>
      <Drawer opened={menuOpen} onClose={() => setMenuOpen(false)} size={270} title={<Brand />} closeButtonProps={{ "aria-label": "Close the menu" }}>
        <Navigation onNavigate={() => setMenuOpen(false)} />
      </Drawer>
      <header>
        <Burger className="burger" size="sm" aria-label="Open the menu" onClick={() => setMenuOpen(true)} />
        {reads && <Search />}
        <div className="row tools">
          {reads && <ConnectionTag />}
          <SchemeSwitch />
          <AccountMenu />
        </div>
      </header>
      <main id="main" ref={main} tabIndex={-1}>
        <ConnectionLost />
        <Views path={drawn} />
      </main>
      <Dialogs />
    </div>
  );
}
