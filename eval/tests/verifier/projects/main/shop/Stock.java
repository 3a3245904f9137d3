package shop;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

public class Stock {
    static int sales;

    private final List<String> log = new ArrayList<>();
    private final String name;
    private int count;

    public Stock(int count) {
        this("unnamed", count);
    }

    public Stock(String name, int count) {
        if (name == null) {
            throw new NullPointerException("name");
        }
        this.name = name;
        this.count = requireCount(count);
    }

    private static int requireCount(int count) {
        if (count < 0) {
            throw new IllegalArgumentException("negative count");
        }
        return count;
    }

    public int take(int amount) {
        if (amount > count) {
            throw new IllegalStateException("out of " + name);
        }
        count -= amount;
        return count;
    }

    public int take(String amount) {
        try {
            return take(Integer.parseInt(amount));
        } catch (NumberFormatException e) {
            throw new UnsupportedOperationException(e);
        }
    }

    public String entry(int index) {
        if (index >= log.size()) {
            throw new IndexOutOfBoundsException("no entry");
        }
        return log.get(index);
    }

    public void close() {
        if (count > 1000) {
            throw new IllegalStateException("too much is left");
        }
    }

    public String unit(int code) {
        if (code == 1) {
            return "piece";
        }
        throw new IllegalArgumentException("unknown unit");
    }

    public Iterator<String> entries() {
        return new Iterator<String>() {
            @Override
            public boolean hasNext() {
                return false;
            }

            @Override
            public String next() {
                throw new IllegalStateException("no entries");
            }
        };
    }

    public static final class Shelf {
        public void place(Object item) {
            if (item == null) {
                throw new IllegalArgumentException("no item");
            }
        }
    }
}
