// SPDX-License-Identifier: Apache-2.0 OR GPL-3.0-or-later
// It links to the MicroRTS engine, which is GPL-3.0. Rebuild with `make java`.

import ai.core.AI;
import ai.rewardfunction.RewardFunctionInterface;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import rts.*;
import rts.units.*;

/**
 * Many games, stepped in one call. We are player 0.
 *
 * <p>A request is a game's index (int), a seed (long; STEP to go on) and a command (ints). A view of the
 * game answers it with a record, whose layout is in commander.py or team_games.py.
 */
public final class Batch {
  private static final long STEP = -1;
  private static final UnitTypeTable TYPES = new UnitTypeTable();
  private static final int REACH = 3, SPAN = 2 * REACH + 1, ROW = 8;

  private final PhysicalGameState map;
  private final Class<?> opponent;
  private final Field sampler = util.Sampler.class.getDeclaredField("generator");
  private final ByteBuffer in, out;
  private final List<Game> games = new ArrayList<>();
  private final int width, cells;

  /** Each of `units` is its owner, type, x, y, load and hit points. */
  public Batch(int width, int[] walls, int[] stock, int[][] units, String opponent, ByteBuffer in,
      ByteBuffer out) throws Exception {
    this.width = width;
    this.cells = walls.length;
    this.opponent = Class.forName(opponent);
    this.in = in.order(ByteOrder.nativeOrder());
    this.out = out.order(ByteOrder.nativeOrder());
    sampler.setAccessible(true);
    map = new PhysicalGameState(width, cells / width);
    map.setTerrain(walls);
    for (int player = 0; player < 2; player++) map.addPlayer(new Player(player, stock[player]));
    synchronized (Batch.class) {
      for (int[] u : units) {
        Unit unit = new Unit(map.getUnits().size(), u[0], TYPES.getUnitType(u[1]), u[2], u[3], u[4]);
        unit.setHitPoints(u[5]);
        map.addUnit(unit);
      }
    }
  }

  public void addCommander(boolean queues, int frameSkip, String[] rewardFunctions) {
    games.add(new Commander(queues, frameSkip, rewardFunctions));
  }

  public void addTeam(int[] slots, int actions, boolean melee, boolean shuffles, int cycleLimit) {
    games.add(new Team(slots, actions, melee, shuffles, cycleLimit));
  }

  /** The engine keeps its generator and its unit counter in statics, so each game lends it its own. */
  public void play(int requests, int commandSize) throws Exception {
    in.clear();
    out.clear();
    synchronized (Batch.class) {
      Object generator = sampler.get(null);
      long nextId = Unit.next_ID;
      try {
        for (int i = 0; i < requests; i++) {
          Game game = games.get(in.getInt());
          long seed = in.getLong();
          int[] command = new int[commandSize];
          for (int k = 0; k < commandSize; k++) command[k] = in.getInt();
          if (seed != STEP) game.restart(seed);
          sampler.set(null, game.random);
          Unit.next_ID = game.nextId;
          if (seed == STEP) game.step(command);
          else game.begin();
          game.nextId = Unit.next_ID;
        }
      } finally {
        sampler.set(null, generator);
        Unit.next_ID = nextId;
      }
    }
  }

  /** Reads a cell for each game, and writes the orders that the unit there could take. */
  public void unitMasks() {
    in.clear();
    out.clear();
    for (Game game : games) ((Commander) game).unitMask(in.getInt());
  }

  /** Writes each unit of a game as its owner and its row, and returns their number. */
  public int listUnits(int index) {
    out.clear();
    Game game = games.get(index);
    for (Unit unit : game.state.getUnits()) {
      out.put((byte) unit.getPlayer());
      game.putRow(unit);
    }
    return game.state.getUnits().size();
  }

  /** The cell on which an order acts, as an index into the square around its unit. */
  private static int aim(Unit unit, UnitAction order) {
    if (order == null || order.getType() == UnitAction.TYPE_NONE) return SPAN * SPAN / 2;
    boolean attacks = order.getType() == UnitAction.TYPE_ATTACK_LOCATION;
    int dx = attacks ? order.getLocationX() - unit.getX() : UnitAction.DIRECTION_OFFSET_X[order.getDirection()];
    int dy = attacks ? order.getLocationY() - unit.getY() : UnitAction.DIRECTION_OFFSET_Y[order.getDirection()];
    return (dy + REACH) * SPAN + dx + REACH;
  }

  private static byte flag(boolean value) {
    return (byte) (value ? 1 : 0);
  }

  private abstract class Game {
    GameState state;
    AI bot;
    Random random;
    long nextId;

    abstract void begin() throws Exception;

    abstract void step(int[] command) throws Exception;

    void restart(long seed) throws Exception {
      state = new GameState(map.clone(), TYPES);
      random = new Random(new java.util.SplittableRandom(seed).nextLong());
      nextId = map.getUnits().size();
      bot = (AI) opponent.getConstructor(UnitTypeTable.class).newInstance(TYPES);
      for (Field field : opponent.getDeclaredFields()) {
        if (field.getType() != Random.class || java.lang.reflect.Modifier.isStatic(field.getModifiers())) continue;
        field.setAccessible(true);
        field.set(bot, random);
      }
    }

    /** The columns are named in table.py. */
    void putRow(Unit unit) {
      UnitActionAssignment busy = state.getActionAssignment(unit);
      UnitAction order = busy == null ? null : busy.action;
      int type = busy == null ? -1 : order.getType();
      int code = type == UnitAction.TYPE_PRODUCE ? 5 + order.getUnitType().ID : Math.min(type + 1, 5);
      int left = busy == null ? 0 : busy.time + order.ETA(unit) - state.getTime();
      int[] row = {unit.getType().ID + 1, unit.getX(), unit.getY(), unit.getHitPoints(), unit.getResources(),
          code, aim(unit, order), left};
      for (int value : row) out.put((byte) Math.max(Math.min(value, 255), 0));
    }

    void putCounts() {
      out.putInt(state.getTime());
      for (int player = 0; player < 2; player++) out.putInt(state.getPlayer(player).getResources());
    }
  }

  /** gym-microrts' view: one player gives one order a step. */
  private final class Commander extends Game {
    static final int PLANES = 27, PARAMETERS = 29;
    final boolean queues;
    final int frameSkip;
    final String[] names;
    final RewardFunctionInterface[] rewards;
    final List<int[]> queue = new ArrayList<>();
    final byte[] blank = new byte[cells * PLANES], mask = new byte[2 * cells + PARAMETERS];
    int sources;

    Commander(boolean queues, int frameSkip, String[] names) {
      this.queues = queues;
      this.frameSkip = frameSkip;
      this.names = names;
      rewards = new RewardFunctionInterface[names.length];
      for (int at = 0; at < blank.length; at += PLANES) {
        blank[at] = blank[at + 5] = blank[at + 10] = blank[at + 13] = blank[at + 21] = 1;
      }
    }

    void begin() throws Exception {
      for (int i = 0; i < names.length; i++) {
        rewards[i] = (RewardFunctionInterface) Class.forName(names[i]).getConstructor().newInstance();
      }
      queue.clear();
      put(state, new double[names.length]);
    }

    /** While other units await their orders, the cycle is only tried, on a copy whose enemy stands by. */
    void step(int[] order) throws Exception {
      boolean trial = queues && sources >= 2;
      GameState played = trial ? state.clone() : state;
      double[] sums = new double[names.length];
      queue.add(order);
      for (int skipped = 0; skipped <= frameSkip; skipped++) {
        PlayerAction ours = new PlayerAction(), theirs = new PlayerAction();
        if (skipped == 0) ours = PlayerAction.fromActionArrays(queue.toArray(new int[0][]), played, TYPES, 0).m_a;
        ours.fillWithNones(played, 0, skipped == 0 ? 1 : 0);
        if (skipped == 0 && !trial) theirs = bot.getAction(1, played);
        else theirs.fillWithNones(played, 1, 0);
        played.issueSafe(ours);
        played.issueSafe(theirs);
        TraceEntry before = new TraceEntry(played.getPhysicalGameState().clone(), played.getTime());
        before.getActions().addAll(ours.getActions());
        played.cycle();
        for (int i = 0; i < sums.length; i++) {
          rewards[i].computeReward(0, 1, before, played);
          sums[i] += rewards[i].getReward();
        }
      }
      if (trial) {
        sources -= mask[order[0]];
        mask[order[0]] = 0;
        Arrays.fill(mask, cells, mask.length, (byte) 1);
      } else {
        queue.clear();
      }
      put(played, sums);
    }

    void put(GameState shown, double[] sums) {
      boolean real = shown == state;
      if (real) {
        sources = 0;
        Arrays.fill(mask, (byte) 0);
        Arrays.fill(mask, cells, cells + PARAMETERS, (byte) 1);
      }
      int start = out.position();
      out.put(blank);
      for (Unit unit : shown.getUnits()) {
        UnitAction action = shown.getUnitAction(unit);
        int cell = unit.getY() * width + unit.getX(), order = action == null ? 0 : action.getType();
        int at = start + cell * PLANES;
        light(at, Math.min(unit.getHitPoints(), 4));
        light(at + 5, Math.max(Math.min(unit.getResources(), 4), 0));
        light(at + 10, unit.getPlayer() + 1);
        light(at + 13, unit.getType().ID + 1);
        light(at + 21, order);
        if (real && order == 0 && unit.getPlayer() >= 0) {
          mask[cell + unit.getPlayer() * (cells + PARAMETERS)] = 1;
          sources += 1 - unit.getPlayer();
        }
      }
      out.put(mask).put(flag(real));
      for (double sum : sums) out.putDouble(sum);
      for (RewardFunctionInterface reward : rewards) out.put(flag(reward.isDone()));
      putCounts();
    }

    void light(int group, int value) {
      out.put(group, (byte) 0).put(group + value, (byte) 1);
    }

    void unitMask(int cell) {
      Unit unit = state.getPhysicalGameState().getUnitAt(cell % width, cell / width);
      boolean acts = sources > 0 && unit != null && unit.getPlayer() >= 0;
      List<UnitAction> orders = acts ? unit.getUnitActions(state) : Collections.<UnitAction>emptyList();
      for (int bit : UnitAction.getValidActionArray(orders, state, TYPES)) out.put((byte) bit);
    }
  }

  /** The cooperative view: each of our units is an agent, and a step lasts until one has a choice. */
  private final class Team extends Game {
    static final int WAIT = 1, WAIT_CYCLES = 4, DAMAGE = 0, KILLS = 1, RETURNED = 2, COMPLETED = 3;
    final int agents, cycleLimit;
    final int[] firstSlot, health, tally = new int[4];
    final boolean melee, shuffles;
    final Unit[] slots;
    final boolean[] isNew;
    final UnitAction[][] options;
    long firstUnseen;

    /** `counts` are the numbers of slots for our units, the enemy's and the resources. */
    Team(int[] counts, int actions, boolean melee, boolean shuffles, int cycleLimit) {
      this.melee = melee;
      this.shuffles = shuffles;
      this.cycleLimit = cycleLimit;
      agents = counts[0];
      firstSlot = new int[] {0, agents, agents + counts[1], agents + counts[1] + counts[2]};
      slots = new Unit[firstSlot[3]];
      health = new int[slots.length];
      isNew = new boolean[slots.length];
      options = new UnitAction[agents][actions];
    }

    void begin() throws Exception {
      Arrays.fill(slots, null);
      firstUnseen = 0;
      takeStock(0);
      for (int side = 0; side < 2 && shuffles; side++) {
        for (int i = firstSlot[side + 1] - 1; i > firstSlot[side]; i--) {
          Unit a = slots[i], b = slots[firstSlot[side] + random.nextInt(i + 1 - firstSlot[side])], was = a.clone();
          a.setX(b.getX());
          a.setY(b.getY());
          b.setX(was.getX());
          b.setY(was.getY());
        }
      }
      Arrays.fill(tally, 0);
      Arrays.fill(isNew, true);
      listOptions();
      put();
    }

    /** Of two agents that claim one cell, the same money or the last slot, the later one waits. */
    void step(int[] actions) throws Exception {
      PlayerAction ours = new PlayerAction();
      ResourceUsage claimed = state.getResourceUsage();
      int room = room();
      for (int i = 0; i < agents; i++) {
        if (options[i][WAIT] == null) continue;
        UnitAction order = options[i][actions[i]];
        if (order == null || !fits(slots[i], order, claimed, room)) order = options[i][WAIT];
        if (order.getType() == UnitAction.TYPE_PRODUCE) room--;
        claimed.merge(order.resourceUsage(slots[i], map));
        ours.addUnitAction(slots[i], order);
      }
      Arrays.fill(tally, 0);
      Arrays.fill(isNew, false);
      do {
        PlayerAction theirs = bot.getAction(1, state);
        state.issueSafe(ours);
        state.issueSafe(theirs);
        int stock = state.getPlayer(0).getResources();
        state.cycle();
        takeStock(stock);
        ours = new PlayerAction();
      } while (!listOptions() && !state.gameover() && state.getTime() < cycleLimit);
      put();
    }

    /** Frees the slots of units that are gone, binds new ones, and counts what the cycle achieved. */
    void takeStock(int stockBefore) {
      for (int i = 0; i < slots.length; i++) {
        if (slots[i] == null) continue;
        int now = Math.max(slots[i].getHitPoints(), 0);
        if (slots[i].getPlayer() == 1) {
          tally[DAMAGE] += health[i] - now;
          tally[KILLS] += flag(now == 0);
        }
        health[i] = now;
        if (!state.getUnits().contains(slots[i])) slots[i] = null;
      }
      tally[RETURNED] += state.getPlayer(0).getResources() - stockBefore;
      for (Unit unit : state.getUnits()) {
        if (unit.getID() < firstUnseen) continue;
        int i = firstSlot[unit.getPlayer() < 0 ? 2 : unit.getPlayer()];
        while (slots[i] != null) i++;
        slots[i] = unit;
        health[i] = unit.getHitPoints();
        isNew[i] = true;
        if (i < agents) {
          tally[COMPLETED]++;
          tally[RETURNED] += unit.getCost();
        }
      }
      firstUnseen = Unit.next_ID;
    }

    /** Slots that are neither taken nor promised to a unit under way. */
    int room() {
      int room = agents;
      for (int i = 0; i < agents; i++) {
        UnitAction order = slots[i] == null ? null : state.getUnitAction(slots[i]);
        room -= flag(slots[i] != null) + flag(order != null && order.getType() == UnitAction.TYPE_PRODUCE);
      }
      return room;
    }

    boolean fits(Unit unit, UnitAction order, ResourceUsage claimed, int room) {
      return (room > 0 || order.getType() != UnitAction.TYPE_PRODUCE)
          && order.resourceUsage(unit, map).consistentWith(claimed, state);
    }

    /** Whether any agent has a choice. One that could only wait has none. */
    boolean listOptions() {
      boolean any = false;
      for (int i = 0; i < agents; i++) {
        Arrays.fill(options[i], null);
        if (slots[i] == null || state.getActionAssignment(slots[i]) != null) continue;
        ResourceUsage claimed = state.getResourceUsage();
        int room = room();
        for (UnitAction order : slots[i].getUnitActions(state)) {
          if (order.getType() == UnitAction.TYPE_NONE || !fits(slots[i], order, claimed, room)) continue;
          options[i][index(slots[i], order)] = order;
          options[i][WAIT] = new UnitAction(UnitAction.TYPE_NONE, WAIT_CYCLES);
          any = true;
        }
      }
      return any;
    }

    /** No-op, wait, 4 moves; then the enemy's slots, or 4 harvests, 4 returns, 6 x 4 products, 28 cells. */
    int index(Unit unit, UnitAction order) {
      int type = order.getType();
      if (type == UnitAction.TYPE_PRODUCE) return 10 + 4 * order.getUnitType().ID + order.getDirection();
      if (type != UnitAction.TYPE_ATTACK_LOCATION) return 4 * type - 2 + order.getDirection();
      if (melee) {
        Unit target = state.getPhysicalGameState().getUnitAt(order.getLocationX(), order.getLocationY());
        return 6 + Arrays.asList(slots).indexOf(target) - agents;
      }
      int index = 38;
      for (int cell = aim(unit, order) - 1; cell >= 0; cell--) {
        int dx = cell % SPAN - REACH, dy = cell / SPAN - REACH;
        index += flag((dx != 0 || dy != 0) && dx * dx + dy * dy <= REACH * REACH);
      }
      return index;
    }

    void put() {
      for (Unit unit : slots) {
        if (unit == null) out.put(new byte[ROW]);
        else putRow(unit);
      }
      for (UnitAction[] own : options) {
        byte[] bits = new byte[(own.length + 7) / 8];
        bits[0] = flag(own[WAIT] == null);
        for (int a = WAIT; a < own.length; a++) bits[a / 8] |= flag(own[a] != null) << a % 8;
        out.put(bits);
      }
      for (int i = 0; i < agents; i++) out.put(flag(isNew[i]));
      for (int count : tally) out.putInt(count);
      putCounts();
    }
  }
}
